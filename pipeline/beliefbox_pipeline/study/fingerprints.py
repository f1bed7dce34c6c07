"""What each job's result depends on, beside its input files: some code and some settings.

DVC cannot watch an installed package, so stages depend on these. They key checkpoints too.
"""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import beliefbox
from beliefbox.methods import METHODS, PRETRAINED, settings_read_by
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import series_of

_PIPELINE = Path(__file__).parents[1]
_LIBRARY = Path(beliefbox.__file__).parent
# The pipeline files that shape each stage's output. The library modules they import are added.
_FILES = {
    "download": ["stages/download.py"],
    "stratify": ["stages/stratify.py", "stored/split_files.py", "datasets/*.py", "tables/*.py"],
    "train": ["jobs/seed_run.py", "jobs/runner.py", "jobs/task.py", "stored/accounts.py"],
    "series": ["stages/train_series.py", "study/series.py", "jobs/kept_likelihood.py"],
    "likelihood": ["jobs/kept_likelihood.py"],
    "evaluate": ["stages/evaluate.py", "evaluation/*.py"],
    "report": ["stages/report.py", "report/*.py", "report/*.jinja"],
}
_LIBRARIES = {"train": ["tensorflow", "numpy"], "evaluate": ["scikit-learn"]}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@cache
def code(stage: str, objective: str | None = None) -> str:
    pending = [path for pattern in _FILES[stage] for path in _PIPELINE.glob(pattern)]
    if objective:
        pending.append(_LIBRARY / "objectives" / f"{objective}.py")
    files: set[Path] = set()
    while pending:
        if (path := pending.pop()) not in files:
            files.add(path)
            pending += _library_imports(path)
    versions = [version(name) for name in _LIBRARIES.get(stage, [])]
    return digest([sorted(map(file_digest, files)), versions])


def training_code(method: str) -> str:
    return code("train", "contrastive" if method == PRETRAINED else METHODS[method].objective)


def training_settings(experiment: Experiment, method: str) -> dict[str, Any]:
    """Every setting that can change the bytes of one seed's model."""
    shared = {"layers": experiment.layers, "threads": experiment.threads, "xla": experiment.xla}
    if method == PRETRAINED:
        return shared | experiment.pretrain.as_json()
    own = experiment.settings_of(method).as_json(include=settings_read_by(method))
    return shared | own | {"metric": experiment.metric, "costs": experiment.cost_matrix}


def fingerprint(stage: str, experiment: Experiment, method: str = PRETRAINED) -> dict[str, Any]:
    if stage == "stratify":
        seeds = experiment.seeds if experiment.data.validation_per_seed else None
        return {"code": code(stage), "data": experiment.data.as_json(), "seeds": seeds}
    if stage == "evaluate":
        read = experiment.as_json(
            include={"seeds", "metric", "costs", "score_test", "baselines", "tolerance"}
        )
        read["series"] = {
            key: [[point.label, point.methods] for point in points]
            for key, points in series_of(experiment).items()
        }
        read["delta"] = experiment.delta_path and repr(
            experiment.methods[experiment.delta_path.method].delta
        )
        return {"code": code(stage), "methods": experiment.jobs, **read}
    settings = training_settings(experiment, method)
    return {"code": training_code(method), "seeds": experiment.seeds, **settings}


def series_fingerprint(experiment: Experiment, series: str) -> dict[str, Any]:
    jobs = {
        f"{point.label}/{method}": fingerprint("train", point.experiment, method)
        for point in series_of(experiment)[series]
        for method in point.methods
    }
    own = experiment.as_json(include={series.replace("-", "_")})
    return {"code": code("series"), **own, "jobs": jobs}


@cache
def _library_imports(path: Path) -> list[Path]:
    names = _imported_names(path) if path.suffix == ".py" else ()
    stems = [_LIBRARY.joinpath(*name.split(".")[1:]) for name in names if name[:10] == "beliefbox."]
    candidates = [
        each for stem in stems for each in (stem.with_suffix(".py"), stem / "__init__.py")
    ]
    return [each for each in candidates if each.is_file()]


def _imported_names(path: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
