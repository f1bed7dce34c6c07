"""A stage's folder is Beliefbox's, and these are the names of the files that it writes there.

Any other file in one is refused before anything runs. Meanwhile .dvcignore hides it from DVC, which
would otherwise upload it, and delete it at a checkout. No `--output` may overwrite the files that a
workspace reads or keeps.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec
from safetensors import SafetensorError, safe_open

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import PARTIAL, write_whole
from beliefbox_pipeline.readers.files import is_litter
from beliefbox_pipeline.workspace.dvc_lock import deselected_outputs, locked_stages
from beliefbox_pipeline.workspace.params import Params
from beliefbox_pipeline.workspace.params_file import read_params, read_yaml
from beliefbox_pipeline.workspace.paths import Workspace, template
from beliefbox_pipeline.workspace.plan import stage_paths


def _in(folders: str, names: str) -> list[str]:
    return [f"{folder}/{name}" for folder in folders.split() for name in names.split()]


_MODEL_FOLDERS = (
    "artifacts/*/* artifacts/*.handover/*/* artifacts/*/delta-path/*/* artifacts/*/label-curve/*/*"
)
#: In git's syntax, from a workspace or from a suite's folder. After changing this list or the
#: next, run `beliefbox select digits` in this repository.
_OWN = [
    *_in(_MODEL_FOLDERS, "seed-[0-9]*.safetensors seed-[0-9]*.json"),
    "artifacts/*/delta-path/*/*/likelihood-seed-[0-9]*.json",
    *_in(
        "data/splits/*/training/*",
        "split.json settings.json inputs.npy labels.npy row_weights.npy validation_inputs.npy "
        "targets.npy validation_targets.npy validation_weights.npy "
        "validation_labels.npy validation_groups.npy profile.safetensors usual_class.safetensors",
    ),
    *_in("data/splits/*/test", "rows.parquet labels.parquet"),
    *_in("results/*", "metrics.json summary.json in_suite.json"),
    *_in(
        "results/*/details",
        "details.json predictions.parquet wrong_rows.csv importance.csv log_losses.npy "
        "filters.npy samples.npy reconstructions.npy drawn.npy wrong-images.npy delta-images.npy "
        "held_out_answers.npy held_out_labels.npy",
    ),
]
#: The stems of the report's tables and figures, those of earlier releases too.
_REPORT_STEMS = (
    "methods differences classes wrong-rows entries claims delta-path label-curve importance times "
    "columns ratios training scores against-the-pick learning-curves precision-recall confusions "
    "bands reliability filters samples predicted forest-plot critical-differences "
    "reconstructions drawn wrong-images delta-images"
)
_OF_THE_REPORT = [
    f"report/*/{stem}.{kind}" for stem in _REPORT_STEMS.split() for kind in ("csv", "tex", "svg")
]
# Such as a copy named seed-0-old.safetensors.
_NOT_OWN = _in("artifacts/**", "*seed-*[!0-9fold-]*.* *seed-*[!0-9].*")
_REPORT_TITLE = b"<title>Beliefbox report</title>"

_BEGIN = "# From here on, `beliefbox select` keeps DVC to the files that Beliefbox writes.\n"
_END = "# End of what `beliefbox select` writes.\n"
_BLOCK = re.compile(f"{re.escape(_BEGIN)}.*?{re.escape(_END)}", re.DOTALL)

_SETTINGS = "params.yaml plan.yaml dvc.yaml dvc.lock data.dvc deselected.dvc data/sources.json"
_NAMING_FILES = ("file", "test_file", "labels_file", "schema_file", "tables", "plugins")


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def own_files(workspace: Workspace, folder: Path) -> list[Path]:
    """With any that a killed stage left half written."""
    return [
        path
        for path in files_under(folder)
        if path.name.endswith(PARTIAL) or _spec().match_file(path.relative_to(workspace.root))
    ]


def remove_own(workspace: Workspace, folder: Path, kept: Collection[Path] = ()) -> None:
    """Remove Beliefbox's files under `folder`, and the folders that this leaves empty."""
    for path in set(own_files(workspace, folder)).difference(kept):
        path.unlink()
        for parent in (parent for parent in path.parents if parent.is_relative_to(folder)):
            with suppress(OSError):
                parent.rmdir()


@cache
def _spec() -> GitIgnoreSpec:
    lines = [f"/{pattern}" for pattern in (*_OWN, *_OF_THE_REPORT)]
    return GitIgnoreSpec.from_lines([*lines, *(f"!/{pattern}" for pattern in _NOT_OWN)])


def write_report_files(workspace: Workspace, page: str, files: Mapping[str, str | bytes]) -> None:
    """`files` has the tables and figures, by their paths from the page."""
    folder, params = workspace.report.parent, read_params(workspace.params)
    paths = {folder / name: content for name, content in files.items()}
    foreign = _foreign_beside_the_page(workspace)
    _refuse(foreign & {workspace.report, *paths})
    for path in set(_summary_files(workspace)) - {*paths, *foreign}:
        path.unlink(missing_ok=True)
    for name in params.selected:
        remove_own(workspace, folder / name, paths)
    write_whole(workspace.report, page)  # first, so that after a kill it names the summary
    for path, content in paths.items():
        write_whole(path, content)
    for name in params.selected:
        (folder / name).mkdir(exist_ok=True)  # DVC expects it, even with nothing to show


def _summary_files(workspace: Workspace) -> list[Path]:
    return [workspace.report.with_name(name) for name in ("summary.csv", "summary.tex")]


def _foreign_beside_the_page(workspace: Workspace) -> set[Path]:
    page = workspace.report.read_bytes() if workspace.report.is_file() else b""
    marks = {workspace.report: _REPORT_TITLE}
    marks |= {path: f'"{path.name}"'.encode() for path in _summary_files(workspace)}
    return {path for path, mark in marks.items() if path.exists() and mark not in page}


def refuse_foreign_files(workspace: Workspace, params: Params) -> None:
    """Refuse a user's file that a selected stage, or DVC, could overwrite or delete."""
    root, outputs = workspace.root, stage_paths(params, "outs", "plots", "metrics")
    folders = [path for path in outputs if _is_folder(path)]
    for file in params.selected_tables:
        if any((root / file).resolve().is_relative_to((root / f).resolve()) for f in folders):
            raise BeliefboxError(
                f"{file}: lies in a folder that a stage writes, so it cannot be an input. Move it"
            )
    hidden = GitIgnoreSpec.from_lines(_patterns(folders, params))
    foreign = {
        path
        for folder in folders
        for path in files_under(root / folder)
        if hidden.match_file(path.relative_to(root)) and not _is_left_behind(workspace, path)
    }
    foreign |= _foreign_beside_the_page(workspace) & {root / path for path in outputs}
    for name in params.selected:
        foreign |= set(_with_an_outputs_name(workspace, params, name))
    _refuse(foreign)


def _refuse(paths: Collection[Path]) -> None:
    if paths:
        more = f" (the first of {len(paths)} such files)" if len(paths) > 1 else ""
        raise BeliefboxError(
            f"{min(paths)}: Beliefbox did not write this file, and it lies where a stage "
            f"writes{more}. Move it elsewhere"
        )


def _is_folder(output: str) -> bool:
    return Path(output).suffix in ("", ".handover")


def _is_left_behind(workspace: Workspace, path: Path) -> bool:
    """By a killed stage, by a file manager, or as the curve of an entry that has been removed."""
    if path.name.endswith(PARTIAL) or is_litter(path.name):
        return True
    results = path.parents[1]
    if path != results / "curves" / f"{path.stem}.csv":
        return False
    with suppress(OSError, ValueError, LookupError):
        return path.stem in json.loads((results / "metrics.json").read_bytes())["methods"]
    return workspace.artifacts(results.name, path.stem).exists()


def _with_an_outputs_name(workspace: Workspace, params: Params, name: str) -> Iterator[Path]:
    experiment, model = params.experiments.get(name), workspace.final_model(name)
    if experiment and experiment.handover and model.exists() and _experiment_of(model) != name:
        yield model
    suite = workspace.of_suite(name)
    has_run = own_files(workspace, workspace.splits(name)) or own_files(suite, suite.root)
    if has_run or {f"stratify@{name}", f"suite@{name}"} & locked_stages(workspace).keys():
        return  # then the names of its outputs are Beliefbox's
    results = workspace.results(name)
    for folder in (workspace.artifacts(name, ""), workspace.report.parent / name, results):
        yield from own_files(workspace, folder)
    yield from files_under(results / "curves")


def _experiment_of(model: Path) -> str | None:
    """By its card. Loading the model would import pandas at the start of every run."""
    with (
        suppress(SafetensorError, OSError, LookupError, TypeError, ValueError),
        safe_open(model, framework="numpy") as stored,
    ):
        return str(json.loads(stored.metadata()["beliefbox"])["card"]["experiment"])
    return None


def write_dvc_ignore(workspace: Workspace, params: Params) -> None:
    write_whole(workspace.root / ".dvcignore", _wanted_dvc_ignore(workspace, params))


def is_dvc_ignore_current(workspace: Workspace, params: Params) -> bool:
    return _stored_dvc_ignore(workspace) == _wanted_dvc_ignore(workspace, params)


def _stored_dvc_ignore(workspace: Workspace) -> str:
    path = workspace.root / ".dvcignore"
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def _wanted_dvc_ignore(workspace: Workspace, params: Params) -> str:
    outputs = [*stage_paths(params, "outs", "plots"), *deselected_outputs(workspace)]
    folders = [path for path in dict.fromkeys(outputs) if _is_folder(path)]
    block = _BEGIN + "".join(f"{line}\n" for line in _patterns(folders, params)) + _END
    text, count = _BLOCK.subn(lambda _: block, _stored_dvc_ignore(workspace))
    return text if count else f"{text.rstrip()}\n\n{block}"


def _patterns(folders: Iterable[str], params: Params) -> list[str]:
    """Every file in those folders, and then the exceptions for Beliefbox's own."""
    sources = json.loads((template() / "data" / "sources.json").read_bytes())
    hidden, shown, homes = [], [*_OF_THE_REPORT], [""]
    for folder in folders:
        hidden += [f"/{folder}/**", f"!/{folder}/**/"]
        match folder.split("/"):
            case ["data", "raw", source]:
                shown += [f"{folder}/{name}" for name in ("SHA256SUMS", *sources[source]["files"])]
            case ["results", name, "curves"] if name in params.selected_experiments:
                shown += [f"{folder}/{entry}.csv" for entry in params.experiments[name].scored]
            case ["results", _, "curves"]:  # its entries may change while it is not selected
                shown.append(f"{folder}/*.csv")
            case ["suites", _, "results"]:
                shown.append(f"{folder}/*/curves/*.csv")
                homes = ["", "suites/*/"]
    shown += [home + pattern for home in homes for pattern in _OWN]
    hidden_again = [f"/{home}{pattern}" for home in homes for pattern in _NOT_OWN]
    return [*hidden, *(f"!/{pattern}" for pattern in shown), *hidden_again]


def workspace_file(output: Path, near: list[Path]) -> str | None:
    """What `output` is to a workspace around it, around this folder or around one of `near`."""
    places = [Path.cwd() / "here", *(path.resolve() for path in (output, *near))]
    roots = {root for place in places for root in place.parents if (root / "params.yaml").is_file()}
    for root in sorted(roots):
        for role, path in _files(Workspace(root)):
            if path.exists() and output.samefile(path):
                return f"{role} of the workspace in {root}"
    return None


def _files(workspace: Workspace) -> Iterator[tuple[str, Path]]:
    root, values = workspace.root, None
    # Unchecked, as checking runs the plug-ins, and a mistake in it must not stop a prediction.
    with suppress(BeliefboxError):
        values = read_yaml(workspace.params)
    inputs = [root / name for name in (*_SETTINGS.split(), *_named(values))]
    inputs += [file for folder in (*inputs, workspace.raw("")) for file in files_under(folder)]
    yield from (("an input", path) for path in inputs)
    made = [root / "mlflow.db"]
    with suppress(LookupError, TypeError):
        made += map(workspace.final_model, values["experiments"])  # type: ignore[index]
    for folder in (workspace.artifacts("", ""), workspace.splits(""), workspace.results("")):
        made += own_files(workspace, folder)
    yield from (("a result", path) for path in made)


def _named(values: Any, is_file: bool = False) -> Iterator[str]:
    if isinstance(values, dict):
        for key, inner in values.items():
            yield from _named(inner, key in _NAMING_FILES)
    elif isinstance(values, list):
        for inner in values:
            yield from _named(inner, is_file)
    elif is_file and isinstance(values, str):
        yield values
