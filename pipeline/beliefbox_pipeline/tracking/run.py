"""What an MLflow run should show."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from beliefbox.study.entries import Repeat
from beliefbox_pipeline.stored.training_records import (
    Side,
    TrainingRecord,
    read_record,
    validation_side,
)
from beliefbox_pipeline.workspace.paths import Workspace

Status = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]
#: The tags that say how a run stands among the others, and so change when those do.
VERDICT, PLACE = "verdict", "place"
SELECTED_MODEL, SELECTED_METHOD, SUPERSEDED = "selected model", "selected method", "superseded"


class Value(NamedTuple):
    """Of a metric at one step."""

    name: str
    value: float
    step: int
    #: The share of the training that was done by then.
    share: float = 1.0


@dataclass
class Run:
    record: TrainingRecord
    status: Status = "FINISHED"
    tags: dict[str, str] = field(default_factory=dict)
    #: Metrics with one value, such as the test error.
    scores: dict[str, float] = field(default_factory=dict)
    #: In seconds since 1970.
    began: float = field(default_factory=time.time)
    #: The workers' time on it.
    seconds: float = 0.0
    #: The stored model of a run that was trained earlier.
    model: Path | None = None
    confusion_csv: str | None = None
    #: The study of images whose pictures it shows.
    pictures_of: str | None = None
    #: What its description links to: under each heading, some runs' experiments and keys.
    links: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    #: Its VERDICT and PLACE, if it has them.
    standing: dict[str, str] = field(default_factory=dict)

    @property
    def entry(self) -> str:
        return self.record.entry or self.record.method

    @property
    def address(self) -> tuple[str, str]:
        return self.record.experiment, self.record.key

    @property
    def name(self) -> str:
        if "suite" in self.tags:
            return self.entry
        if "trial" in self.tags:
            return f"{self.entry} trial {self.tags['trial']}"
        for kind in ("handover", "mean"):
            if kind in self.tags:
                return f"{self.entry} {kind}"
        return f"{self.entry} {Repeat(self.record.seed, self.record.fold)}"

    def curves(self) -> Iterator[Value]:
        """Each epoch's metrics, in the order of training."""
        history = {prefix: rows for prefix, rows in self.record.history.items() if rows}
        side = validation_side(not self.record.holds_out_rows)
        whole, earlier = sum(rows[-1]["epoch"] for rows in history.values()) or 1, 0.0
        # A stored record's keys are sorted, but the method's own phase, "", is trained last.
        for prefix in sorted(history, key=lambda prefix: (not prefix, len(prefix), prefix)):
            for row in history[prefix]:
                share = (earlier + row["epoch"]) / whole
                for name in row.keys() - {"epoch"}:
                    yield Value(curve_name(name, side, prefix), row[name], int(row["epoch"]), share)
            earlier += history[prefix][-1]["epoch"]


def curve_name(name: str, side: Side, prefix: str = "") -> str:
    """MLflow's name for a metric of a training record's history.

    A run's page heads a group of charts with what precedes the last "/", and puts names without
    one last. The rest is the chart's title, which is cut short after about 16 characters.
    """
    if name == "validation_masked_loss":
        return f"curves/{name}"
    if name.startswith("validation_"):
        score = name.removeprefix("validation_")
        state = "calibrated" if score.startswith("calibrated_") else "uncalibrated"
        return f"{prefix or 'curves/'}{state}_{side}/{score.removeprefix('calibrated_')}"
    return prefix + allowed_name(name)


def allowed_name(name: str) -> str:
    """Users name their classes and their plug-ins' terms, and MLflow refuses most punctuation."""
    return re.sub(r"[^\w-]", "_", name)[:100]


def stored_run(workspace: Workspace, model: Path) -> Run | None:
    """None unless the model has a training record."""
    if not (record := read_record(model)):
        return None
    run = Run(record, model=model.resolve())
    timing = workspace.timing(record.key)
    with suppress(FileNotFoundError, ValueError):  # it was trained in another workspace
        run.seconds = float(timing.read_text())
        run.began = timing.stat().st_mtime - run.seconds
    return run
