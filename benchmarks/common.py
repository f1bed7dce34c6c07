"""What the benchmarks share: shapes, generated workspaces, and measuring a command."""

import os
import platform
import statistics
import sys
import time
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from beliefbox.study.rows import Rows
from beliefbox.study.settings import SplitSettings
from beliefbox.study.splits import FittedSplit, Sides
from beliefbox_pipeline.commands.init import init
from beliefbox_pipeline.commands.select import save_selection
from beliefbox_pipeline.report.words import as_markdown
from beliefbox_pipeline.stored import split_files
from beliefbox_pipeline.workspace.paths import Workspace

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
RATE = 0.05


@dataclass(frozen=True)
class Shape:
    name: str
    inputs: int
    units: int
    classes: int
    batch: int
    rows: int
    validation_rows: int
    #: Epochs in one timing of a peer.
    epochs: int

    @property
    def steps(self) -> int:
        return -(-self.rows // self.batch)

    def arrays(self, rows: int) -> tuple[Any, Any]:
        random = np.random.default_rng(rows)
        inputs = random.random((rows, self.inputs), np.float32)
        if self.name == "MNIST":
            # As there, 19% of the pixels have ink, and 61% have some in a batch.
            radii = np.hypot(*np.mgrid[-13.5:14, -13.5:14]).ravel()
            inputs *= random.random(inputs.shape, np.float32) < 0.6 * np.exp(-((radii / 9.4) ** 5))
        return inputs, random.integers(self.classes, size=rows, dtype=np.int32)


SHAPES = (
    Shape("MNIST", 784, 1000, 10, 50, 54_000, 6_000, 1),
    Shape("ISOLET", 617, 500, 26, 20, 5_620, 620, 3),
    Shape("KDD", 41, 15, 5, 1000, 445_000, 49_000, 2),
)


def hardware() -> str:
    processor = platform.processor()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if "model name" in line).partition(": ")[2]
    return f"{processor}, {os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GB"


def new_workspace(folder: Path, experiments: dict[str, Any] | None = None) -> Workspace:
    with redirect_stdout(None):
        init(folder)
    if experiments:
        save_selection(Workspace(folder), {"experiments": experiments}, list(experiments))
    return Workspace(folder)


def experiment(shape: Shape, epochs: int, methods: list[str], **more: Any) -> dict[str, Any]:
    phase = {"epochs": epochs, "learning_rate": RATE, "batch_size": shape.batch}
    return {
        "data": {"source": "digits"},  # never read: `write_split` stands in for stratify
        "layers": [shape.units],
        "pretrain": dict(phase),
        "methods": {method: dict(phase) for method in methods},
        **more,
    }


def write_split(workspace: Workspace, name: str, shape: Shape, validation_rows: int) -> None:
    inputs, labels = map(
        np.concatenate, zip(*map(shape.arrays, (shape.rows, validation_rows)), strict=True)
    )
    table = pd.DataFrame(inputs).rename(columns=str)
    rows = Rows(table, pd.Categorical.from_codes(labels, pd.Index(map(str, range(shape.classes)))))
    everything = np.arange(len(table))
    sides = Sides(everything[: shape.rows], everything[shape.rows :], everything[:0])
    split = FittedSplit.fit(rows, sides, SplitSettings(scaling="none"))
    split_files.write_split(workspace.splits(name) / "training" / "shared", split, everything)


def measure(folder: Path, command: str, memory: bool = False) -> tuple[float, float]:
    """Seconds, and the peak GB of the command's processes together, shared pages counted once."""
    began, peak = time.perf_counter(), 0
    with (folder / "output.log").open("w") as log:
        process = psutil.Popen(command.split(), cwd=folder, stdout=log, stderr=log)
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(0.5 if memory else None):
                raise SystemExit(f"{command} failed:\n{(folder / 'output.log').read_text()}")
            return time.perf_counter() - began, peak / 2**30
        with suppress(psutil.Error):
            family = (process, *process.children(recursive=True))
            peak = max(peak, sum(each.memory_full_info().pss for each in family))


def spread(values: list[float], form: str = ".2f") -> str:
    """The median, then the least and the greatest."""
    return f"{statistics.median(values):{form}} ({min(values):{form}}–{max(values):{form}})"


def show(headings: list[str], rows: list[list[Any]]) -> None:
    print(f"\n{as_markdown(pd.DataFrame(rows, columns=headings, dtype=object))}", flush=True)
