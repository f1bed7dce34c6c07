"""A job is one entry, trained with one seed on one split. A final model is made of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from beliefbox.core.data import Array, Data, Parameters
from beliefbox.core.decision import Decision, undoing_weights
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import one_thread
from beliefbox.core.settings import check_adam_rate
from beliefbox.core.units import BINARY, HIDDEN_UNITS, StackUnits
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.methods import PRETRAINED
from beliefbox.study.entries import Entry, is_stack
from beliefbox.study.settings import Study
from beliefbox.study.splits import Split
from beliefbox.trained.calibration import calibrate, calibrate_target, held_out_evidence
from beliefbox.trained.cells import layout_of
from beliefbox.trained.image_model import with_classes
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import GENERATOR
from beliefbox.trained.novelty import surprise_profile
from beliefbox.training.phases import Phase, Setup, phases_of


def setup_of(study: Study, split: Split, seed: int, layers: list[int] | None = None) -> Setup:
    costs, classes = study.cost_matrix, len(split.classes)
    if costs and len(costs) != classes:
        raise BeliefboxError(
            f"costs: needs a row and a column for each of the {classes} classes: "
            f"{split.classes[:30]}"
        )
    decision = None
    if study.calibrate or study.deciding_costs:  # otherwise class weights stay in the probabilities
        rule = undoing_weights(split.class_weights)
        decision = rule.model_copy(update={"costs": study.deciding_costs})
    return Setup(
        tuple(layers or study.layers),
        classes,
        StackUnits(split.preprocessing.units, HIDDEN_UNITS[study.hidden_units]),
        seed,
        *study.epoch_ranking(split.class_weights),
        study.xla,
        study.data.refit,
        study.variance == "learned",
        decision,
        layout_of(split.preprocessing) if split.preprocessing.indicators else None,
        split.preprocessing.target,
    )


def draws_images(entry: Entry, fitted: Preprocessing) -> bool:
    """Whether it is a stack of binary RBMs that were trained to model pixels and no more."""
    is_centred = entry.recipe.get("objective") == "centred"
    is_binary = fitted.units == BINARY and entry.recipe["hidden_units"] == "sigmoid"
    return bool(fitted.images) and is_centred and is_binary and fitted.width == fitted.places[-1]


@dataclass(frozen=True, eq=False)
class Job:
    study: Study
    entry: Entry
    seed: int
    split: Split
    #: The job whose weights it starts from, unless whoever runs it has those stored.
    start: "Job | None" = None

    @property
    def lineage(self) -> "list[Job]":
        return [*self.start.lineage, self] if self.start else [self]

    @property
    def predicts_columns(self) -> bool:
        return self.entry.settings.predicts_columns

    @cached_property
    def phases(self) -> list[Phase]:
        # Here and not in the settings, so that a stored study with such a rate still opens.
        if (settings := self.entry.settings).optimiser == "adam" and settings.epochs:
            key, remedy = f"{self.entry.key_in_params}.learning_rate", "Lower it, or use `sgd`"
            check_adam_rate(key, settings.learning_rate, remedy)
        setup = setup_of(self.study, self.split, self.seed, self.entry.layers)
        return phases_of(setup, self.entry.method, self.entry.settings)

    def model(self, parameters: Parameters, calibrated: bool = True) -> Model:
        """With these weights, and calibrated on the validation rows if the study asks for that."""
        study = self.study
        model = Model(
            parameters,
            self.split.preprocessing,
            list(self.split.classes),
            self.entry.method,
            self.seed,
            self.entry.recipe | {"arguments": self._arguments},
            study.hidden_units,
            self.phases[0].setup.decision or Decision(),
            evidence=None if self.entry.method == PRETRAINED else self.split.usual_class,
        )
        if not (calibrated and model.has_head and study.calibrate):
            return model
        if not len((data := self.split.data).validation_labels):
            return model
        logs = model.log_probabilities(data.validation_inputs)
        return replace(model, decision=self.decision(logs, [data]))

    def decision(self, logs: Array, held: Sequence[Data]) -> Decision:
        """The rule for a network that gives those validation rows these log-probabilities."""

        def joined(name: str) -> Any:
            parts = [getattr(data, f"validation_{name}") for data in held]
            return None if parts[0] is None else np.concatenate(parts)

        setup = self.phases[0].setup
        plain = setup.decision or Decision()
        if not self.study.calibrate:
            return plain
        if setup.target:
            return calibrate_target(setup.target, logs, joined("targets"), joined("weights"))
        return calibrate(plain, logs, joined("labels"), joined("weights"))

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        """Those of DBNClassifier that the entry's settings do not hold, so that `load` is true."""
        given, weights = self.study.data, self.split.class_weights
        arguments = given.as_json(include={"scaling", "ramps", "validation_fraction"})
        if networks := self.study.networks:
            arguments |= {"networks": networks, "validation_fraction": None}
        elif given.refit or self.entry.recipe.get("keep") == "last":
            arguments["validation_fraction"] = 0.0
        if given.class_factors and weights is not None:
            arguments["class_weight"] = [*zip(self.split.classes, weights.tolist(), strict=True)]
        elif given.class_weights == "balanced":
            arguments["class_weight"] = "balanced"
        if extras := self.entry.settings.model_extra:
            arguments["method_settings"] = extras
        if is_stack(first := self.study.lineage(self.entry.name)[0]):
            pretrain = self.study.settings_of(first)
            arguments["pretrain_learning_rate"] = pretrain.learning_rate
            arguments |= {} if pretrain.updates_per_epoch else {"pretrain_epochs": pretrain.epochs}
        return arguments


@dataclass(frozen=True)
class FinalFit:
    """A job here is the last of its network, and leads to the others through its `start`."""

    networks: list[Job]
    #: The jobs that have held-out rows to calibrate on. In an ensemble, they are its networks.
    calibration: list[Job]
    #: The pretrained network that draws images, or predicts the columns if the others do not.
    stack: Job | None = None

    @classmethod
    def of(
        cls, study: Study, entry: str, seed: int, whole: Split, held: Sequence[Split]
    ) -> "FinalFit":
        """`held` has the splits of `FittedSplit.for_final_fit`."""
        entries = list(map(study.entry, study.lineage(entry)))

        def last_job(study: Study, split: Split, first: Job | None = None) -> Job:
            """Pretraining reads no label, so a classifier takes that of the `first` network."""
            job = None
            if first and is_stack(entries[0].name) and len(entries) > 1:
                job = first.lineage[0]
            for step in entries[1:] if job else entries:
                job = Job(study, step, seed, split, job)
            assert job is not None
            return job

        def stack_for(first: Job) -> Job | None:
            """A method that starts from random weights gets one too, so its model fills cells."""
            stack = first.lineage[0]
            if not is_stack(stack.entry.name):
                stack = Job(study, study.entry(PRETRAINED), seed, first.split)
            is_needed = stack.predicts_columns and not first.predicts_columns
            return stack if is_needed or draws_images(stack.entry, whole.preprocessing) else None

        if study.networks and held:
            first = last_job(study, held[0])
            networks = [first, *(last_job(study, split, first) for split in held[1:])]
            return cls(networks, networks, stack_for(first))
        # Held-out rows must not choose an epoch, since the final model has none that could.
        refit = study.data.model_copy(update={"refit": True})
        final, last_epoch = last_job(study, whole), study.model_copy(update={"data": refit})
        calibration = [final] if study.calibrate and len(whole.data.validation_labels) else []
        return cls(
            [final],
            [last_job(last_epoch, split, final) for split in held] or calibration,
            stack_for(final),
        )

    @property
    def jobs(self) -> list[Job]:
        return list(dict.fromkeys([*self.networks, *self.calibration, *filter(None, [self.stack])]))

    def model(self, models: Mapping[Job, Model], profile: Parameters) -> Model:
        """From the models of its `jobs`. It keeps the held-out probabilities, for thresholds."""
        first, *others = (models[job] for job in self.networks)
        final = replace(first, others=tuple(model.parameters for model in others))
        evidence = profile | (first.evidence or {})
        if (stack := self.stack) and stack.predicts_columns:
            final = replace(final, pretrained=models[stack].parameters)
        elif stack:
            with one_thread():
                drawing = with_classes(models[stack], stack.split.data)
            evidence |= {GENERATOR + name: values for name, values in drawing.items()}
        if final.predicts_cells and len(held := self.networks[0].split.data.validation_inputs):
            with one_thread():
                evidence |= surprise_profile(final.cells, held)
        if self.calibration and final.has_head:
            decision, held_out = self._calibrated(models)
            final, evidence = replace(final, decision=decision), evidence | held_out
        return replace(final, evidence=evidence)

    def _calibrated(self, models: Mapping[Job, Model]) -> tuple[Decision, Parameters]:
        first, held, parts = self.calibration[0], [], []
        for job in self.calibration:
            data = job.split.data
            parts.append(models[job].log_probabilities(data.validation_inputs))
            held.append(replace(data, inputs=np.zeros(0)))  # so that one split is held at a time
        logs = np.concatenate(parts)
        decision = first.decision(logs, held)
        if first.split.preprocessing.target:
            return decision, {}
        labels = np.concatenate([data.validation_labels for data in held])
        return decision, held_out_evidence(decision.calibrated(logs), labels)
