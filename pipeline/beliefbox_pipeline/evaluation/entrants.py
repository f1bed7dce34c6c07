"""Scoring every stored model and baseline of an experiment, seed by seed."""

import os
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from beliefbox.core.data import Array
from beliefbox.core.decision import Decision
from beliefbox.trained import generation
from beliefbox.trained.model import Model
from beliefbox.training.baselines import baseline_answers
from beliefbox.training.phases import Setup
from beliefbox_pipeline.datasets.dataset import Rows
from beliefbox_pipeline.evaluation.scoring import Answers, Scored, Tested, TestSet, score
from beliefbox_pipeline.stored.accounts import Account, read_account
from beliefbox_pipeline.stored.artifacts import read_artifact
from beliefbox_pipeline.stored.likelihoods import read_likelihood
from beliefbox_pipeline.stored.results import BASELINES, MAJORITY
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.entries import is_stack
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import series_of
from beliefbox_pipeline.study.sources import SOURCES
from beliefbox_pipeline.study.workspace import Workspace

_PICTURES = 16
_GIBBS_STEPS = 500


@dataclass(eq=False)
class Entrant:
    """A method or baseline, with what each seed gave."""

    seeds: dict[int, Scored] = field(default_factory=dict)
    accounts: dict[Draw, Account] = field(default_factory=dict)
    #: The first seed's filters and, for images, its samples: (pictures, inputs) each.
    pictures: dict[str, Array] = field(default_factory=dict)

    @property
    def means(self) -> dict[str, float]:
        return dict(_means([each.scores for each in self.seeds.values()]))

    @property
    def tested(self) -> list[Tested]:
        return [each.tested for each in self.seeds.values() if each.tested]

    @property
    def losses(self) -> Array:
        """(seeds, test rows)."""
        return np.array([each.losses for each in self.tested], np.float64)


@dataclass(frozen=True)
class Field:
    stacks: dict[str, Entrant]
    #: The methods, then the baselines.
    entrants: dict[str, Entrant]
    #: By series, then point, then method.
    series: dict[str, dict[str, dict[str, Entrant]]]
    test: TestSet | None


def score_field(
    workspace: Workspace,
    name: str,
    experiment: Experiment,
    splits: dict[Draw, Split],
    test_rows: Rows | None,
) -> Field:
    own = {method: Entrant() for method in experiment.jobs}
    baselines = {key: Entrant() for key in _baselines_of(experiment, workspace)}
    stored = [(name, method, entrant) for method, entrant in own.items()]
    series: dict[str, dict[str, dict[str, Entrant]]] = {}
    for key, points in series_of(experiment).items():
        series[key] = {point.label: {each: Entrant() for each in point.methods} for point in points}
        for point in points:
            stored += [(point.home(name, m), m, e) for m, e in series[key][point.label].items()]

    (first, split), *_ = splits.items()
    test = TestSet.of(test_rows, split, split.setup(experiment, first.seed)) if test_rows else None
    inputs, prepared_for = split.data().inputs[:0], None
    fitted: dict[object, list[Array]] = {}
    for seed in experiment.seeds:
        draws = {draw: split for draw, split in splits.items() if draw.seed == seed}
        answers: dict[Entrant, list[tuple[Answers, Answers]]] = defaultdict(list)
        noted: dict[Entrant, list[dict[str, float]]] = defaultdict(list)
        for draw, split in draws.items():
            data, setup = split.data(), split.setup(experiment, seed)
            if split is not prepared_for:
                rows = test_rows.table.iloc[test.rows_of(draw.fold)] if test and test_rows else None
                inputs = data.inputs[:0] if rows is None else split.preprocessing.transform(rows)
                prepared_for = split
            for home, method, entrant in stored:
                # This checks that the model's own preprocessing is the split's.
                model = read_artifact(workspace, home, experiment, method, draw, split)
                artifact = workspace.artifact(home, method, draw)
                if account := read_account(artifact):
                    entrant.accounts[draw] = account
                if home == name and not entrant.pictures:
                    entrant.pictures = _pictures(model, experiment, split)
                if not is_stack(method):
                    held, tested = (
                        Answers.of(model, each) for each in (data.validation_inputs, inputs)
                    )
                    answers[entrant].append((held, tested))
                    noted[entrant].append(_from_training(artifact, account))
            for key, logs in _baseline_answers(
                list(baselines), split, setup, inputs, fitted
            ).items():
                rule = _rule_of(key, setup.decision or Decision())
                held, tested = (Answers.by(rule, each) for each in logs)
                answers[baselines[key]].append((held, tested))
        for entrant, parts in answers.items():
            entrant.seeds[seed] = score(parts, list(draws.values()), setup, test)
            entrant.seeds[seed].scores.update(_means(noted[entrant] or [{}]))
    stacks = {key: own.pop(key) for key in filter(is_stack, experiment.jobs)}
    return Field(stacks, own | baselines, series, test)


def _baselines_of(experiment: Experiment, workspace: Workspace) -> list[str]:
    if not experiment.baselines:
        return []
    learners = [key for key in BASELINES if key != MAJORITY]
    learners = learners if experiment.baselines == "all" else learners[:2]
    return learners if workspace.is_suite else [*learners, MAJORITY]


def _rule_of(baseline: str, usual: Decision) -> Decision:
    """Class weights would leave the majority class a tie between all the classes."""
    return usual.model_copy(update={"weights": None}) if baseline == MAJORITY else usual


def _baseline_answers(
    names: list[str], split: Split, setup: Setup, test: Array, fitted: dict[object, list[Array]]
) -> dict[str, list[Array]]:
    def answer(name: str) -> list[Array]:
        own = partial(
            baseline_answers, name, split.data(), setup, split.preprocessing.places[-1], test
        )
        if name != "logistic-regression":
            return own()
        # It draws no random numbers, so seeds that share a split share it.
        if split.sha256 not in fitted:
            fitted[split.sha256] = own()
        return fitted[split.sha256]

    with warnings.catch_warnings(), ThreadPoolExecutor(os.cpu_count()) as threads:
        warnings.simplefilter("ignore")  # slow convergence: the scores judge the result
        return dict(zip(names, threads.map(answer, names), strict=True))


def _means(found: list[dict[str, float]]) -> dict[str, float]:
    shared = [name for name in found[0] if all(name in each for each in found)]
    return (
        found[0] if len(found) == 1 else {n: float(np.mean([e[n] for e in found])) for n in shared}
    )


def _from_training(artifact: Path, account: Account | None) -> dict[str, float]:
    found: dict[str, float] = {}
    if account and account.best_epoch is not None:
        found["best_epoch"] = account.best_epoch
        rows = account.history[""][: account.best_epoch + 1]
        if "share_at_wall" in rows[0]:
            found["share_at_wall"] = rows[-1]["share_at_wall"]
            found["most_at_wall"] = max(row["share_at_wall"] for row in rows)
    if likelihood := read_likelihood(artifact):
        found["log_likelihood"] = likelihood.value
        found["log_likelihood_error"] = likelihood.error
        found["independent_log_likelihood"] = likelihood.independent
    return found


def _pictures(model: Model, experiment: Experiment, split: Split) -> dict[str, Array]:
    own = model.preprocessing.places[-1]  # without the ramps
    pictures = {"filters": model.parameters["rbm.0.weights"][:own, :_PICTURES].T.copy()}
    # Rectified units give no normalised model to sample from.
    source = SOURCES.get(experiment.data.source) if model.hidden_units == "sigmoid" else None
    if source and source.image:
        random, inputs = np.random.default_rng(0), split.data().inputs
        starts = inputs[random.integers(len(inputs), size=_PICTURES)]
        samples = generation.sample_from(model, starts, _GIBBS_STEPS, random)
        pictures["samples"] = samples[:, :own].astype(np.float32)
    return pictures
