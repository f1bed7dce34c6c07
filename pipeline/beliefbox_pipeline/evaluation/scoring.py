"""Scoring stored models and baselines, into data frames of their scores and their rows' losses."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Inputs
from beliefbox.core.decision import Decision
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import (
    LOG_FLOOR,
    class_confidence,
    precision_recall,
    rank,
    ranking_scores,
    regression_scores,
    row_losses,
    scores_of,
)
from beliefbox.statistics.paired import differences_from, select
from beliefbox.study.entries import Repeat
from beliefbox.study.jobs import setup_of
from beliefbox.study.rows import Rows
from beliefbox.trained.model import Model
from beliefbox.training import baselines
from beliefbox.training.phases import Setup
from beliefbox_pipeline.stored.artifacts import read_artifact, read_likelihood
from beliefbox_pipeline.stored.results import RECALLS
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.stored.training_records import read_record, validation_side
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace


@dataclass(frozen=True)
class TestSet:
    """Under cross-validation it has every row, fold after fold."""

    rows: Rows
    #: Class numbers or, in regression, the targets.
    labels: Array
    #: The model's classes, then any that only the test rows have.
    classes: list[str]

    @classmethod
    def of(cls, rows: Rows, split: Split, has_costs: bool) -> "TestSet":
        if rows.targets is not None:
            return cls(rows, rows.targets, [])
        unseen = sorted(set(rows.labels.remove_unused_categories().categories) - set(split.classes))
        if unseen and has_costs:
            raise BeliefboxError(f"the test rows have a class {unseen[0]!r} that has no costs")
        classes = split.classes + unseen
        return cls(rows, rows.labels.set_categories(classes).codes.astype(np.int32), classes)

    @property
    def groups(self) -> Array:
        assert self.rows.groups is not None
        return self.rows.groups

    def rows_of(self, fold: int | None) -> slice:
        if self.rows.folds is None or fold is None:
            return slice(0, len(self.labels))
        return slice(*np.searchsorted(self.rows.folds, [fold, fold + 1]).tolist())


@dataclass(frozen=True)
class Predictions:
    """A classifier's calibrated probabilities for some rows, and the classes that it predicts."""

    log_probabilities: Array
    predictions: Array
    #: In regression the predictions are numbers, and a DBN's have intervals: (rows, 2).
    intervals: Array | None = None

    @classmethod
    def of_means(cls, means: Array, intervals: Array | None = None) -> "Predictions":
        return cls(np.zeros((len(means), 0)), means, intervals)

    @classmethod
    def by(cls, rule: Decision, log_probabilities: Array) -> "Predictions":
        calibrated = rule.calibrated(log_probabilities)
        return cls(calibrated, rule.decide(np.exp(calibrated)).astype(np.int16))

    @classmethod
    def of(cls, model: Model, inputs: Inputs) -> "Predictions":
        logs = model.log_probabilities(inputs)
        if model.target:
            probabilities = np.exp(model.decision.calibrated(logs))
            return cls.of_means(model.target.means(probabilities), model.intervals(probabilities))
        return cls.by(model.decision, logs)

    @classmethod
    def joined(cls, parts: "Sequence[Predictions]", classes: int) -> "Predictions":
        """Concatenate the parts. A class that the classifier lacks gets the lowest probability."""
        logs = np.concatenate([part.log_probabilities for part in parts])
        if known := logs.shape[1]:
            logs = np.pad(logs, ((0, 0), (0, classes - known)), constant_values=LOG_FLOOR)
        ends = [part.intervals for part in parts if part.intervals is not None]
        predictions = np.concatenate([part.predictions for part in parts])
        return cls(logs, predictions, np.concatenate(ends) if ends else None)

    def scores(self, labels: Array, setup: Setup) -> dict[str, float]:
        if setup.target:
            return regression_scores(self.predictions, labels, self.intervals)
        values = scores_of(self.predictions, self.log_probabilities, labels, setup.costs)
        if setup.metric == "roc_auc" or self.log_probabilities.shape[1] == 2:
            values |= ranking_scores(self.log_probabilities, labels)
        return values

    def losses(self, labels: Array, setup: Setup) -> Array:
        logs = self.log_probabilities
        return row_losses(self.predictions, logs, labels, setup.metric, setup.costs)


@dataclass(frozen=True)
class Scores:
    """Some entries' results. Each frame's index begins with the entry and the seed."""

    #: A column for each score, and for what training recorded.
    by_seed: pd.DataFrame
    #: The same, with the fold as a third level. Without folds it is empty.
    by_fold: pd.DataFrame
    #: A line for each validation row: its `loss`, `label`, `group` and `fold`.
    validation: pd.DataFrame
    #: A line for each test row, if those are scored: its `loss` and `prediction`.
    test: pd.DataFrame
    #: By entry, (classes, recalls): the mean precision over the seeds.
    precisions: dict[str, Array]

    @property
    def entries(self) -> list[str]:
        return list(self.by_seed.index.unique(0))

    def seeds(self, entry: str) -> pd.DataFrame:
        return pd.DataFrame(self.by_seed.loc[entry]).dropna(axis=1, how="all")

    def means(self, entry: str) -> dict[str, float]:
        """Of the scores that every seed has."""
        return {str(name): value for name, value in self.seeds(entry).dropna(axis=1).mean().items()}

    def losses(self, entry: str) -> Array:
        """(seeds, test rows)."""
        return np.asarray(self.test["loss"].loc[entry]).reshape(len(self.seeds(entry)), -1)


@dataclass(frozen=True)
class _Fit:
    """What one model or baseline gave on one split."""

    repeat: Repeat
    split: Split
    validation: Predictions
    test: Predictions
    #: What training recorded.
    notes: dict[str, float]


@dataclass(frozen=True)
class Scorer:
    workspace: Workspace
    experiment: Experiment
    splits: dict[Repeat, Split]
    test: TestSet | None

    @property
    def setup(self) -> Setup:
        return setup_of(self.experiment, next(iter(self.splits.values())), self.experiment.seeds[0])

    def model(self, home: str, entry: str, repeat: Repeat) -> Model:
        """It is checked against the split, whose preprocessed rows it can therefore take."""
        split = self.splits[repeat]
        return read_artifact(self.workspace, home, self.experiment, entry, repeat, split)

    def score(self, homes: Mapping[str, str], rivals: Sequence[str] = ()) -> Scores:
        """`homes` has each entry's folder below artifacts/, and `rivals` names the baselines."""
        by_seed, by_fold, validation, test, precisions = {}, {}, {}, {}, defaultdict(list)
        shared: dict[str, list[Array]] = {}
        for seed in self.experiment.seeds:
            fits = defaultdict(list)
            for entry, fit in self._fits(seed, homes, rivals, shared):
                fits[entry].append(fit)
                if fit.repeat.fold:
                    by_fold[entry, seed, fit.repeat.fold] = self._scores([fit])
            for entry, folds in fits.items():
                by_seed[entry, seed] = self._scores(folds)
                validation[entry, seed] = self._validation_rows(folds)
                if self.test:
                    predicted = Predictions.joined([f.test for f in folds], len(self.test.classes))
                    losses = predicted.losses(self.test.labels, self.setup)
                    test[entry, seed] = pd.DataFrame(
                        {"loss": losses, "prediction": predicted.predictions}
                    )
                    precisions[entry].append(_precisions_by_class(predicted, self.test.labels))
        order = [(entry, seed) for entry in (*homes, *rivals) for seed in self.experiment.seeds]
        return Scores(
            pd.DataFrame([by_seed[key] for key in order], pd.MultiIndex.from_tuples(order)),
            pd.DataFrame(by_fold).T,
            pd.concat(validation, keys=order),
            pd.concat(test, keys=order) if test else pd.DataFrame(),
            {entry: np.mean(curves, axis=0) for entry, curves in precisions.items()},
        )

    def _fits(
        self,
        seed: int,
        homes: Mapping[str, str],
        rivals: Sequence[str],
        shared: dict[str, list[Array]],
    ) -> list[tuple[str, _Fit]]:
        """Of each entry and baseline, fold by fold."""
        repeats = [repeat for repeat in self.splits if repeat.seed == seed]
        tested = dict(zip(repeats, map(self._test_inputs, repeats), strict=True))

        def fit_of(name: str, repeat: Repeat) -> tuple[str, _Fit]:
            split, inputs = self.splits[repeat], tested[repeat]
            if name not in homes:
                predicted = _of_baseline(name, self.experiment, split, seed, inputs, shared)
                return name, _Fit(repeat, split, *predicted, {})
            model = self.model(homes[name], name, repeat)
            held_out = Predictions.of(model, split.data.validation_inputs)
            notes = _training_notes(self.workspace.artifact(homes[name], name, repeat))
            return name, _Fit(repeat, split, held_out, Predictions.of(model, inputs), notes)

        pairs = [(name, repeat) for repeat in repeats for name in (*homes, *rivals)]
        with warnings.catch_warnings(), ThreadPoolExecutor(joblib.cpu_count()) as threads:
            warnings.simplefilter("ignore")  # slow convergence: the scores judge the result
            return list(threads.map(fit_of, *zip(*pairs, strict=True)))

    def _test_inputs(self, repeat: Repeat) -> Array:
        fitted = self.splits[repeat].preprocessing
        if not self.test:
            return np.zeros((0, fitted.width), np.float32)
        return fitted.transform(self.test.rows.table.iloc[self.test.rows_of(repeat.fold)])

    def _scores(self, fits: Sequence[_Fit]) -> dict[str, float]:
        """Over the rows of these folds together."""
        setup, values = self.setup, {}
        if test := self.test:
            rows = np.r_[tuple(test.rows_of(fit.repeat.fold) for fit in fits)]
            predicted = Predictions.joined([fit.test for fit in fits], len(test.classes))
            on_test = predicted.scores(test.labels[rows], setup)
            if test.rows.unseen is not None:
                wrong, unseen = predicted.predictions != test.labels[rows], test.rows.unseen[rows]
                for name, kind in {"error_seen": ~unseen, "error_unseen": unseen}.items():
                    on_test |= {name: float(wrong[kind].mean())} if kind.any() else {}
            values = {f"test_{name}": value for name, value in on_test.items()}
        predicted, labels = self._validated(fits)
        for name, value in predicted.scores(labels, setup).items():
            values[f"{validation_side(setup.refit)}_{name}"] = value
        for name in sorted(set(fits[0].notes).intersection(*(fit.notes for fit in fits))):
            values[name] = float(np.mean([fit.notes[name] for fit in fits]))
        return values

    def _validated(self, fits: Sequence[_Fit]) -> tuple[Predictions, Array]:
        """The predictions for these folds' validation rows, and the truth."""
        truth = "validation_targets" if self.experiment.data.target else "validation_labels"
        labels = np.concatenate([getattr(fit.split.data, truth) for fit in fits])
        classes = len(fits[0].split.classes)
        return Predictions.joined([fit.validation for fit in fits], classes), labels

    def _validation_rows(self, fits: Sequence[_Fit]) -> pd.DataFrame:
        predicted, labels = self._validated(fits)
        sizes = [len(fit.validation.predictions) for fit in fits]
        columns = {
            "loss": predicted.losses(labels, self.setup),
            "label": labels,
            "group": np.concatenate([fit.split.validation_groups() for fit in fits]),
            "fold": np.repeat(np.arange(len(fits)), sizes),
        }
        return pd.DataFrame(columns)


def _of_baseline(
    name: str,
    experiment: Experiment,
    split: Split,
    seed: int,
    test: Array,
    shared: dict[str, list[Array]],
) -> tuple[Predictions, Predictions]:
    """For the validation and the test rows."""
    data, width = split.data, split.preprocessing.places[-1]
    setup = setup_of(experiment, split, seed)
    if setup.target:
        held_out, tested = baselines.baseline_means(name, data, seed, width, test)
        return Predictions.of_means(held_out), Predictions.of_means(tested)
    # Logistic regression draws no random numbers, so seeds that share a split share it.
    kept = shared if name == "logistic-regression" else {}
    if split.sha256 not in kept:
        kept[split.sha256] = baselines.baseline_predictions(name, data, setup, width, test)
    held_out, tested = kept[split.sha256]
    rule = baselines.baseline_decision(name, setup, data, held_out, experiment.calibrate)
    return Predictions.by(rule, held_out), Predictions.by(rule, tested)


def _training_notes(artifact: Path) -> dict[str, float]:
    """The epoch that a run kept, its share of weights at the bound, and any likelihood."""
    notes: dict[str, float] = {}
    record = read_record(artifact)
    if record and record.best_epoch is not None:
        notes["best_epoch"] = record.best_epoch
        rows = record.history[""][: record.best_epoch + 1]
        if shares := [row["share_at_wall"] for row in rows if "share_at_wall" in row]:
            notes |= {"share_at_wall": shares[-1], "most_at_wall": max(shares)}
    if likelihood := read_likelihood(artifact):
        notes["log_likelihood"] = likelihood.value
        notes["log_likelihood_error"] = likelihood.error
        notes["independent_log_likelihood"] = likelihood.independent
    return notes


def _precisions_by_class(predicted: Predictions, labels: Array) -> Array:
    logs = predicted.log_probabilities
    return np.array(
        [precisions(class_confidence(logs, k), labels == k) for k in range(logs.shape[1])]
    )


def precisions(confidence: Array, truth: Array) -> Array:
    """The best precision at each of RECALLS or above. A class without rows has 0."""
    if not truth.any():
        return np.zeros(len(RECALLS))
    precision, recall = precision_recall(confidence, truth)
    best_from_here = np.maximum.accumulate(precision[::-1])[::-1]
    return np.asarray(best_from_here[np.searchsorted(recall, RECALLS - 1e-12)])


def selected_method(scores: Scores, experiment: Experiment) -> str:
    """The reference, or the best of the methods that clearly beat it on the validation rows."""
    reference, metric = experiment.reference, experiment.metric
    if experiment.data.refit:  # the validation rows were trained on
        return reference
    # Seeds that share their rows are repeats on them. Other seeds' rows are more rows.
    repeats = 1 if experiment.data.validation_per_seed else len(experiment.seeds)

    def column(entry: str, name: str) -> Array:
        return np.asarray(scores.validation[name].loc[entry]).reshape(repeats, -1)

    losses = {
        entry: column(entry, "loss") for entry in scores.entries if entry in experiment.methods
    }
    groups, folds, labels = (column(reference, name)[0] for name in ("group", "fold", "label"))
    differences = differences_from(reference, losses, groups, folds, metric, labels)
    return select(reference, differences, lambda entry: rank(scores.means(entry), metric))


def selected_seed(scores: Scores, entry: str, experiment: Experiment) -> int:
    if experiment.data.refit:
        return experiment.seeds[0]
    by_seed = {seed: dict(row) for seed, row in scores.seeds(entry).iterrows()}
    return min(experiment.seeds, key=lambda seed: rank(by_seed[seed], experiment.metric))
