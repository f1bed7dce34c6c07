"""What each stage's result depends on, beside its input files: some code and some settings.

DVC cannot watch an installed package, so stages depend on these. They key models and checkpoints
too. Code counts by whole folders, so no import can be missed. Comments, docstrings, formatting and
the version of Python do not count.
"""

import ast
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import beliefbox
import beliefbox_pipeline
from beliefbox.core.files import digest, file_digest
from beliefbox.methods import PRETRAINED
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.readers.files import visible_files
from beliefbox_pipeline.workspace.params import Experiment, Params
from beliefbox_pipeline.workspace.parser_lock import parser_lock
from beliefbox_pipeline.workspace.plan import derive_plan, entries_by_stage
from beliefbox_pipeline.workspace.plugins import origin_of
from beliefbox_pipeline.workspace.series import series_of
from beliefbox_pipeline.workspace.suites import Suite

_LIBRARY, _PIPELINE = Path(beliefbox.__path__[0]), Path(beliefbox_pipeline.__path__[0])
# What lies above a stage's work, or only shows it. The first has the version number.
_OF_NO_STAGE = [_LIBRARY / "__init__.py"]
_OF_NO_STAGE += [
    _PIPELINE / name for name in ("arguments.py", "cli.py", "commands", "export", "terminal.py")
]
_OF_NO_STAGE += [_PIPELINE / "template", _PIPELINE / "tracking"]
_OF_THE_REPORT = [_PIPELINE / "report", _PIPELINE / "stages" / "report.py"]
_NOT_OF_TRAINING = [_LIBRARY / name for name in ("checks.py", "estimators", "statistics")]


def training_code(method: str) -> str:
    """What else a job reads, such as its settings and its split, is in its key as a value."""
    plugin = origin_of(method)
    return digest([_training_code(), _meaning(plugin.source) if plugin else None])


@cache
def _training_code() -> list[str]:
    files = _code([_LIBRARY, _PIPELINE / "jobs"], without=_NOT_OF_TRAINING)
    return [files, version("tensorflow"), version("numpy")]


@cache
def stage_code() -> str:
    """Of the stages that train nothing, but for the report."""
    return digest([_code([_LIBRARY, _PIPELINE], without=_OF_THE_REPORT), version("scikit-learn")])


def _code(folders: Iterable[Path], without: Iterable[Path]) -> str:
    left_out, digests = {*without, *_OF_NO_STAGE}, []
    for path in (path for folder in folders for path in folder.rglob("*")):
        is_code = path.suffix in (".py", ".jinja") and not path.name.startswith(".")
        if is_code and left_out.isdisjoint([path, *path.parents]):
            digests.append(
                _meaning(path.read_bytes()) if path.suffix == ".py" else file_digest(path)
            )
    return digest(sorted(digests))


@cache
def _meaning(source: bytes) -> str:
    with parser_lock():
        tree = ast.parse(source)
    return digest(_described(tree))


def _described(node: Any) -> str:
    if isinstance(node, list):
        return f"[{','.join([_described(child) for child in node if not _is_docstring(child)])}]"
    if not isinstance(node, ast.AST):
        return repr(node)
    # Later Pythons add fields, which are empty for code that earlier ones accept.
    fields = [f"{k}={_described(v)}" for k, v in ast.iter_fields(node) if v is not None and v != []]
    return f"{type(node).__name__}({','.join(fields)})"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def fingerprints(root: Path, params: Params) -> dict[str, dict[str, Any]]:
    """Of each selected stage, by the stem of its file."""
    experiments, suites = params.selected_experiments, params.selected_suites
    result: dict[str, dict[str, Any]] = {}
    for source in derive_plan(params)["download"]:
        result[f"download.{source}"] = {"code": stage_code()}
    for name, suite in suites.items():
        result[f"suite.{name}"] = {"tables": table_keys(root, suite), "margin": suite.margin}
    for name, experiment in experiments.items():
        entries = {entry: _of_entry(experiment, entry) for entry in experiment.jobs}
        result[f"stratify.{name}"] = _of_stratify(root, experiment)
        for stack in filter(is_stack, entries):
            stem = f"pretrain.{name}" if stack == PRETRAINED else f"stack.{name}.{stack}"
            result[stem] = entries[stack]
        for stage, trained in entries_by_stage(experiment).items():
            result[f"{stage}.{name}"] = {entry: entries[entry] for entry in trained}
        for series in series_of(experiment):
            result[f"series.{name}.{series}"] = _of_series(experiment, series)
        result[f"evaluate.{name}"] = _of_evaluate(experiment)
        if experiment.handover:
            data = experiment.data.as_json()
            result[f"handover.{name}"] = {"code": stage_code(), "data": data, "jobs": entries}
    captions = {name: [e.about, e.paper, e.show_times] for name, e in experiments.items()}
    captions |= {name: [suite.about] for name, suite in suites.items()}
    result["report"] = {"code": _code([_LIBRARY, _PIPELINE], without=()), "experiments": captions}
    return result


def _of_stratify(root: Path, experiment: Experiment) -> dict[str, Any]:
    return {
        "code": stage_code(),
        "data": experiment.data.as_json(),
        # DVC reads a table's checksum after the stage, and so would miss an edit during it.
        "files": [_content_digest(root / file) for file in experiment.data.files],
        "seeds": experiment.seeds if experiment.data.validation_per_seed else None,
        "whole": experiment.handover and [experiment.networks, experiment.seeds[0]],
    }


def _content_digest(path: Path) -> str:
    if not path.is_dir():
        return file_digest(path)
    files = (file for file in visible_files(path) if (path / file).is_file())
    return digest([[file.as_posix(), file_digest(path / file)] for file in files])


def _of_entry(experiment: Experiment, name: str) -> dict[str, Any]:
    entry = experiment.entry(name)
    training = {"code": training_code(entry.method), "method": entry.method}
    return training | {"seeds": experiment.seeds} | entry.recipe


def _of_series(experiment: Experiment, series: str) -> dict[str, Any]:
    jobs = {
        f"{point.label}/{entry}": _of_entry(point.experiment, entry)
        for point in series_of(experiment)[series]
        for entry in point.methods
    }
    return experiment.as_json(include={series.replace("-", "_")}) | {"jobs": jobs}


def _of_evaluate(experiment: Experiment) -> dict[str, Any]:
    read = experiment.as_json(
        include={"seeds", "metric", "costs", "score_test", "baselines", "tolerance", "handover"}
    )
    read["series"] = {
        key: [[point.label, point.methods] for point in points]
        for key, points in series_of(experiment).items()
    }
    if path := experiment.delta_path:
        read["delta"] = repr(experiment.methods[path.method].delta)
    entries = {name: experiment.entry(name).description for name in experiment.jobs}
    return {"code": stage_code(), "methods": entries, **read}


def table_keys(root: Path, suite: Suite) -> dict[str, str]:
    """By table, a digest of all that its results depend on. A public table's file never changes."""
    methods = sorted({settings.get("method", name) for name, settings in suite.entries.items()})
    codes = [*map(training_code, methods), stage_code()]
    recipe = [codes, suite.as_json(exclude={"tables", "about", "margin"})]
    keys = {}
    for name, data in suite.data_by_table.items():
        files = suite.own_files(data)
        keys[name] = digest([recipe, data, [file_digest(root / file) for file in files]])
    return keys
