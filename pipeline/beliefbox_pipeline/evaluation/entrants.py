"""Scoring every stored model and baseline of an experiment, seed by seed."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from beliefbox.core.data import Array
from beliefbox.methods import PRETRAINED
from beliefbox.trained import generation
from beliefbox.trained.model import Model
from beliefbox_pipeline.datasets.dataset import Rows
from beliefbox_pipeline.evaluation.baselines import fit_baseline
from beliefbox_pipeline.evaluation.scoring import Scored, Tested, TestSet, score
from beliefbox_pipeline.stored.accounts import Account, read_account
from beliefbox_pipeline.stored.artifacts import read_artifact
from beliefbox_pipeline.stored.likelihoods import read_likelihood
from beliefbox_pipeline.stored.results import BASELINES
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import series_of
from beliefbox_pipeline.study.sources import SOURCES
from beliefbox_pipeline.study.workspace import Workspace

_PICTURES = 16
_GIBBS_STEPS = 500


@dataclass
class Entrant:
    """A method or baseline, with what each seed gave."""

    seeds: dict[int, Scored] = field(default_factory=dict)
    accounts: dict[int, Account] = field(default_factory=dict)
    #: The first seed's filters and, for images, its samples: (pictures, inputs) each.
    pictures: dict[str, Array] = field(default_factory=dict)

    @property
    def means(self) -> dict[str, float]:
        found = [each.scores for each in self.seeds.values()]
        shared = [name for name in found[0] if all(name in each for each in found)]
        return {name: float(np.mean([each[name] for each in found])) for name in shared}

    @property
    def tested(self) -> list[Tested]:
        return [each.tested for each in self.seeds.values() if each.tested]

    @property
    def losses(self) -> Array:
        """(seeds, test rows)."""
        return np.array([each.losses for each in self.tested], np.float64)


@dataclass(frozen=True)
class Field:
    pretrained: Entrant
    #: The methods, then the baselines.
    entrants: dict[str, Entrant]
    #: By series, then point, then method.
    series: dict[str, dict[str, dict[str, Entrant]]]
    test: TestSet | None


def score_field(
    workspace: Workspace,
    name: str,
    experiment: Experiment,
    splits: dict[int, Split],
    test_rows: Rows | None,
) -> Field:
    own = {method: Entrant() for method in experiment.jobs}
    baselines = {key: Entrant() for key in BASELINES if experiment.baselines}
    stored = [(name, method, entrant) for method, entrant in own.items()]
    series: dict[str, dict[str, dict[str, Entrant]]] = {}
    for key, points in series_of(experiment).items():
        series[key] = {point.label: {each: Entrant() for each in point.methods} for point in points}
        for point in points:
            stored += [(point.home(name, m), m, e) for m, e in series[key][point.label].items()]

    test, prepared_for = None, None
    fitted: dict[object, Scored] = {}
    for seed, split in splits.items():
        setup = split.setup(experiment, seed)
        if test_rows and split is not prepared_for:
            test, prepared_for = TestSet.of(test_rows, split, setup), split
        for home, method, entrant in stored:
            # This checks that the model's own preprocessing is the split's.
            model = read_artifact(workspace, home, experiment, method, seed, split)
            artifact = workspace.artifact(home, method, seed)
            if account := read_account(artifact):
                entrant.accounts[seed] = account
            if home == name and not entrant.pictures:
                entrant.pictures = _pictures(model, experiment, split)
            if method != PRETRAINED:
                entrant.seeds[seed] = score(model.log_probabilities, split, setup, test)
                entrant.seeds[seed].scores.update(_from_training(artifact, account))
        for key, entrant in baselines.items():
            # Logistic regression draws no random numbers, so seeds that share a split share it.
            fit = (key, split.sha256, None if key == "logistic-regression" else seed)
            if fit not in fitted:
                fitted[fit] = score(fit_baseline(key, split.data(), setup), split, setup, test)
            entrant.seeds[seed] = fitted[fit]
    return Field(own.pop(PRETRAINED, Entrant()), own | baselines, series, test)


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
    pictures = {"filters": model.parameters["rbm.0.weights"][:, :_PICTURES].T.copy()}
    if (source := SOURCES.get(experiment.data.source)) and source.image:
        random, inputs = np.random.default_rng(0), split.data().inputs
        starts = inputs[random.integers(len(inputs), size=_PICTURES)]
        samples = generation.sample_from(model, starts, _GIBBS_STEPS, random)
        pictures["samples"] = samples.astype(np.float32)
    return pictures
