"""The metrics that a record's run should have, under MLflow's names."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from beliefbox_pipeline.stored.result_types import ScoreName, validation_side
from beliefbox_pipeline.tracking.record import Record

# A run's page sorts its charts by what precedes the "/", and puts names without one last.
_LEADING = "curves/"
_VALIDATION = "validation_"


class Curve(NamedTuple):
    name: str
    #: Each epoch, its value, and the seconds of training until then.
    points: list[tuple[int, float, float]]


def curves_of(record: Record) -> Iterator[Curve]:
    history, earlier = record.training_record.history, 0
    scored = f"uncalibrated_{validation_side(not record.training_record.holds_out_rows)}_"
    # A stored record's keys are sorted, but the method's own phase, "", is trained last.
    for prefix in sorted(history, key=lambda each: (not each, len(each), each)):
        if not (rows := history[prefix]):
            continue
        epochs, seconds = [int(row["epoch"]) for row in rows], [0.0] * len(rows)
        if record.timeline:
            seconds = record.timeline.seconds_at([earlier + epoch for epoch in epochs])
        earlier += epochs[-1]
        for name in {name for row in rows for name in row} - {"epoch"}:
            timed = zip(epochs, rows, seconds, strict=True)
            points = [(epoch, row[name], at) for epoch, row, at in timed if name in row]
            if name == "validation_masked_loss":
                yield Curve(_LEADING + name, points)
            elif name.startswith(_VALIDATION):
                yield Curve((prefix or _LEADING) + name.replace(_VALIDATION, scored), points)
            else:
                yield Curve(prefix + allowed_name(name), points)


def curve_name(score: ScoreName) -> str:
    return f"{_LEADING}uncalibrated_{score}"


def summary_of(record: Record) -> dict[str, float]:
    """The metrics that have one value."""
    summary = dict(record.summary)
    if (best := record.training_record.best_epoch) is not None:
        summary["best_epoch"] = best
        # Other runs get their scores from `evaluate`. A trial leaves no model to score.
        if "trial" in record.tags:
            row = record.training_record.history[""][best]
            own = [name for name in row if name.startswith(_VALIDATION)]
            summary |= {f"best_uncalibrated_{name}": row[name] for name in own}
    return summary


def allowed_name(name: str) -> str:
    """Users name their classes and their plug-ins' terms, and MLflow refuses most punctuation."""
    return re.sub(r"[^\w-]", "_", name)[:100]
