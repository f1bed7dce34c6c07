"""What each job's result depends on, beside its input files: some code and some settings.

DVC cannot watch an installed package, so stages depend on these. They key checkpoints too.
"""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from beliefbox.core.digests import digest, file_digest
from beliefbox.methods import METHODS, PRETRAINED
from beliefbox_pipeline.study.code import code_digest, script_digest
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.plugins import origin_of
from beliefbox_pipeline.study.series import series_of
from beliefbox_pipeline.study.suites import Suite

# Where each stage's work starts. All that these import is found from there.
_ROOTS = {
    "download": ["stages.download"],
    "stratify": ["stages.stratify", "datasets.*"],
    "train": ["jobs.tensorflow_setup"],
    "likelihood": ["jobs.kept_likelihood"],
    "evaluate": ["evaluation.*"],
    "handover": ["jobs.handover"],
    "suite": ["stages.suite"],
    "report": ["report.*"],
}
# Only what can change a model's weights or its calibration. What else a job reads, such as its
# settings and its split, is in its key as a value.
_TRAINING = ["beliefbox.training.advance", "beliefbox.trained.calibration", "beliefbox.study.jobs!"]
_LIBRARIES = {"train": ["tensorflow", "numpy"], "evaluate": ["scikit-learn"]}


def roots_of(stage: str, objective: str | None = None) -> list[str]:
    roots = [f"beliefbox_pipeline.{module}" for module in _ROOTS[stage]]
    roots += _TRAINING if stage == "train" else []
    return [*roots, f"beliefbox.objectives.{objective}"] if objective else roots


@cache
def code(stage: str, objective: str | None = None) -> str:
    versions = [version(name) for name in _LIBRARIES.get(stage, [])]
    return digest([code_digest(roots_of(stage, objective), wording=stage != "train"), versions])


def training_code(method: str) -> str:
    objective = "contrastive" if method == PRETRAINED else METHODS[method].objective
    ours = code("train", objective if isinstance(objective, str) else None)
    return digest([ours, script_digest(own.source)]) if (own := origin_of(method)) else ours


def stratify_fingerprint(root: Path, experiment: Experiment) -> dict[str, Any]:
    return {
        "code": code("stratify"),
        "data": experiment.data.as_json(),
        # DVC reads a table's checksum after the stage, and so would miss an edit during it.
        "files": [file_digest(root / file) for file in experiment.data.files],
        "seeds": experiment.seeds if experiment.data.validation_per_seed else None,
        "whole": experiment.handover and [experiment.networks, experiment.seeds[0]],
    }


def fingerprint(stage: str, experiment: Experiment, method: str = PRETRAINED) -> dict[str, Any]:
    if stage == "handover":
        jobs = {each: fingerprint("train", experiment, each) for each in experiment.jobs}
        return {"code": code(stage), "data": experiment.data.as_json(), "jobs": jobs}
    if stage == "evaluate":
        read = experiment.as_json(
            include={"seeds", "metric", "costs", "score_test", "baselines", "tolerance", "handover"}
        )
        read["series"] = {
            key: [[point.label, point.methods] for point in points]
            for key, points in series_of(experiment).items()
        }
        read["delta"] = experiment.delta_path and repr(
            experiment.methods[experiment.delta_path.method].delta
        )
        entries = {name: experiment.entry(name).description for name in experiment.jobs}
        return {"code": code(stage), "methods": entries, **read}
    entry = experiment.entry(method)
    own = {"code": training_code(entry.method), "method": entry.method, "seeds": experiment.seeds}
    return own | entry.recipe


def series_fingerprint(experiment: Experiment, series: str) -> dict[str, Any]:
    jobs = {
        f"{point.label}/{method}": fingerprint("train", point.experiment, method)
        for point in series_of(experiment)[series]
        for method in point.methods
    }
    own = experiment.as_json(include={series.replace("-", "_")})
    return {"code": code("likelihood"), **own, "jobs": jobs}


def table_keys(root: Path, suite: Suite) -> dict[str, str]:
    """By table, a digest of all that its results depend on. A public table's file never changes."""
    methods = sorted({own.get("method", name) for name, own in suite.entries.items()})
    codes = [*map(training_code, [PRETRAINED, *methods]), code("stratify"), code("evaluate")]
    recipe = [codes, code("suite"), suite.as_json(exclude={"tables", "about", "margin"})]
    keys = {}
    for name, data in suite.data_by_table.items():
        files = suite.own_files(data)
        keys[name] = digest([recipe, data, [file_digest(root / file) for file in files]])
    return keys
