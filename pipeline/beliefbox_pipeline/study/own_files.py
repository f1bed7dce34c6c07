"""The names of the files that Beliefbox writes into its stages' folders.

Only these may be removed, by Beliefbox or by DVC. Any other file there is the user's.
"""

from contextlib import suppress
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from beliefbox.core.files import PARTIAL
from beliefbox_pipeline.study.workspace import Workspace


def _each(folders: str, names: str) -> list[str]:
    return [f"{folder}/{name}" for folder in folders.split() for name in names.split()]


_MODEL_FOLDERS = "artifacts/*/* artifacts/*/delta-path/*/* artifacts/*/label-curve/*/*"
#: In git's syntax, from a workspace or from a suite's folder.
OWN = [
    *_each(_MODEL_FOLDERS, "seed-[0-9]*.safetensors seed-[0-9]*.json"),
    "artifacts/*/delta-path/*/*/likelihood-seed-[0-9]*.json",
    *_each(
        "data/splits/*/training/*",
        "split.json settings.json inputs.npy labels.npy row_weights.npy validation_inputs.npy "
        "targets.npy validation_targets.npy "
        "validation_labels.npy validation_groups.npy profile.safetensors usual_class.safetensors",
    ),
    *_each("data/splits/*/test", "rows.parquet labels.parquet"),
    *_each("results/*", "metrics.json summary.json in_suite.json"),
    *_each(
        "results/*/details",
        "details.json predictions.parquet wrong_rows.csv importance.csv log_losses.npy "
        "filters.npy samples.npy held_out_answers.npy held_out_labels.npy",
    ),
]
#: Exceptions to those, such as a copy named seed-0-old.safetensors.
NOT_OWN = _each("artifacts/**", "*seed-*[!0-9fold-]*.* *seed-*[!0-9].*")


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def own_files(workspace: Workspace, folder: Path) -> list[Path]:
    """With any that a killed stage left half written."""
    return [
        path
        for path in files_under(folder)
        if path.name.endswith(PARTIAL) or _spec().match_file(path.relative_to(workspace.root))
    ]


def remove_own(workspace: Workspace, folder: Path, kept: set[Path] | None = None) -> None:
    """Remove Beliefbox's files under `folder`, and the folders that this leaves empty."""
    for path in set(own_files(workspace, folder)) - (kept or set()):
        path.unlink()
        for parent in (each for each in path.parents if each.is_relative_to(folder)):
            with suppress(OSError):
                parent.rmdir()


@cache
def _spec() -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines([*(f"/{e}" for e in OWN), *(f"!/{e}" for e in NOT_OWN)])
