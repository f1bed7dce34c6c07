"""Scoring stored models and baselines, on the validation rows and the test rows."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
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
from beliefbox_pipeline.stored.split_files import Split, read_splits, read_test_rows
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
        return cls(np.zeros((len(means), 0)), means.astype(np.float64), intervals)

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
    def joined(cls, parts: "Sequence[Predictions]", classes: int = 0) -> "Predictions":
        """Concatenate the parts. A class that the classifier lacks gets the lowest probability."""
        logs = np.concatenate([part.log_probabilities for part in parts])
        lacking = max(classes - logs.shape[1], 0)
        logs = np.pad(logs, ((0, 0), (0, lacking)), constant_values=LOG_FLOOR)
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


@dataclass
class Scores:
    """One entry's results. Each list has an array for each seed."""

    #: By seed, its scores over all its folds and what training recorded.
    seeds: dict[int, dict[str, float]] = field(default_factory=dict)
    #: The same for each fold, by the stem of its files. Without folds it is empty.
    folds: dict[str, dict[str, float]] = field(default_factory=dict)
    validation_losses: list[Array] = field(default_factory=list)
    #: These three are of the test rows, if those are scored. A precision's is (classes, recalls).
    losses: list[Array] = field(default_factory=list)
    predictions: list[Array] = field(default_factory=list)
    precisions: list[Array] = field(default_factory=list)

    @property
    def means(self) -> dict[str, float]:
        """Of the scores that every seed has."""
        means = pd.DataFrame(list(self.seeds.values())).dropna(axis=1).mean()
        return {str(name): value for name, value in means.items()}


@dataclass(frozen=True)
class _Fit:
    """What one model or baseline gave on one split."""

    entry: str
    repeat: Repeat
    validation: Predictions
    test: Predictions
    #: What training recorded.
    notes: dict[str, float]


class Scorer:
    """An experiment's splits and test rows, on which it scores any of that experiment's models."""

    def __init__(self, workspace: Workspace, name: str, experiment: Experiment) -> None:
        self.workspace, self.name, self.experiment = workspace, name, experiment
        self.splits = read_splits(workspace, name, experiment)
        first = next(iter(self.splits.values()))
        self.setup = setup_of(experiment, first, experiment.seeds[0])
        self.test: TestSet | None = None
        if experiment.score_test:
            rows = read_test_rows(workspace, name)
            self.test = TestSet.of(rows, first, has_costs=bool(experiment.cost_matrix))
        # Logistic regression draws no random numbers, so seeds that share a split share it.
        self._logistic_by_split: dict[str, list[Array]] = {}

    def model(self, entry: str, repeat: Repeat, home: str | None = None) -> Model:
        """It is checked against the split, whose preprocessed rows it can therefore take."""
        home, split = home or self.name, self.splits[repeat]
        return read_artifact(self.workspace, home, self.experiment, entry, repeat, split)

    def score(self, homes: Mapping[str, str], rivals: Sequence[str] = ()) -> dict[str, Scores]:
        """`homes` has each entry's folder below artifacts/, and `rivals` names the baselines."""
        scores = {entry: Scores() for entry in (*homes, *rivals)}
        for seed in self.experiment.seeds:
            fits = self._fits(seed, dict(homes) | dict.fromkeys(rivals))
            for entry in scores:
                self._add_seed(scores[entry], seed, [fit for fit in fits if fit.entry == entry])
        return scores

    def _fits(self, seed: int, homes: Mapping[str, str | None]) -> list[_Fit]:
        repeats = [repeat for repeat in self.splits if repeat.seed == seed]
        tested = zip(repeats, map(self._test_inputs, repeats), strict=True)
        jobs = [(name, homes[name], repeat, inputs) for repeat, inputs in tested for name in homes]
        with warnings.catch_warnings(), ThreadPoolExecutor(joblib.cpu_count()) as threads:
            warnings.simplefilter("ignore")  # slow convergence: the scores judge the result
            return list(threads.map(self._fit, *zip(*jobs, strict=True)))

    def _test_inputs(self, repeat: Repeat) -> Array:
        fitted = self.splits[repeat].preprocessing
        if not self.test:
            return np.zeros((0, fitted.width), np.float32)
        return fitted.transform(self.test.rows.table.iloc[self.test.rows_of(repeat.fold)])

    def _fit(self, entry: str, home: str | None, repeat: Repeat, test_inputs: Array) -> _Fit:
        """A baseline has no `home`, and is trained here."""
        if home is None:
            return _Fit(entry, repeat, *self._of_baseline(entry, repeat, test_inputs), {})
        model = self.model(entry, repeat, home)
        held_out = Predictions.of(model, self.splits[repeat].data.validation_inputs)
        notes = _training_notes(self.workspace.artifact(home, entry, repeat))
        return _Fit(entry, repeat, held_out, Predictions.of(model, test_inputs), notes)

    def _of_baseline(
        self, name: str, repeat: Repeat, test: Array
    ) -> tuple[Predictions, Predictions]:
        """For the validation and the test rows."""
        split = self.splits[repeat]
        data, width = split.data, split.preprocessing.places[-1]
        setup = setup_of(self.experiment, split, repeat.seed)
        if setup.target:
            held_out, tested = baselines.baseline_means(name, data, repeat.seed, width, test)
            return Predictions.of_means(held_out), Predictions.of_means(tested)
        kept = self._logistic_by_split if name == "logistic-regression" else {}
        if split.sha256 not in kept:
            kept[split.sha256] = baselines.baseline_predictions(name, data, setup, width, test)
        held_out, tested = kept[split.sha256]
        rule = baselines.baseline_decision(name, setup, data, held_out, self.experiment.calibrate)
        return Predictions.by(rule, held_out), Predictions.by(rule, tested)

    def _add_seed(self, scores: Scores, seed: int, fits: Sequence[_Fit]) -> None:
        scores.seeds[seed] = self._scores(fits)
        scores.folds |= {fit.repeat.stem: self._scores([fit]) for fit in fits if fit.repeat.fold}
        predicted, labels = self._validated(fits)
        scores.validation_losses.append(predicted.losses(labels, self.setup))
        if self.test:
            predicted = Predictions.joined([fit.test for fit in fits], len(self.test.classes))
            scores.losses.append(predicted.losses(self.test.labels, self.setup))
            scores.predictions.append(predicted.predictions)
            scores.precisions.append(_precisions_by_class(predicted, self.test.labels))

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
        return {name: value for name, value in values.items() if not np.isnan(value)}

    def _validated(self, fits: Sequence[_Fit]) -> tuple[Predictions, Array]:
        """The predictions for these folds' validation rows, and the truth."""
        labels = np.concatenate([self._validation_truth(fit.repeat) for fit in fits])
        return Predictions.joined([fit.validation for fit in fits]), labels

    def _validation_truth(self, repeat: Repeat) -> Array:
        data = self.splits[repeat].data
        return np.asarray(data.validation_targets if self.setup.target else data.validation_labels)

    def validation_rows(self) -> pd.DataFrame:
        """The `label`, `group` and `fold` of each. Rows that the seeds share are listed once."""
        seeds = self.experiment.seeds[: None if self.experiment.data.validation_per_seed else 1]
        return pd.concat(
            pd.DataFrame({"label": self._validation_truth(repeat)}).assign(
                group=split.validation_groups(), fold=repeat.fold or 1
            )
            for repeat, split in self.splits.items()
            if repeat.seed in seeds
        )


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


def selected_method(scores: dict[str, Scores], rows: pd.DataFrame, experiment: Experiment) -> str:
    """The reference, or the best of the methods that clearly beat it on the validation `rows`."""
    reference, metric = experiment.reference, experiment.metric
    if experiment.data.refit:  # the validation rows were trained on
        return reference
    # Seeds that share their rows are repeats on them. Other seeds' rows are more rows.
    losses = {
        entry: np.concatenate(scores[entry].validation_losses).reshape(-1, len(rows))
        for entry in scores
        if entry in experiment.methods
    }
    groups, folds, labels = (rows[name].to_numpy() for name in ("group", "fold", "label"))
    differences = differences_from(reference, losses, groups, folds, metric, labels)
    return select(reference, differences, lambda entry: rank(scores[entry].means, metric))


def selected_seed(scores: Scores, experiment: Experiment) -> int:
    if experiment.data.refit:
        return experiment.seeds[0]
    return min(scores.seeds, key=lambda seed: rank(scores.seeds[seed], experiment.metric))
