"""The last lines of `predict` and `score`. They go to standard error, apart from any CSV."""

from beliefbox.trained.drift import Drift
from beliefbox_pipeline.terminal import warn

_COLUMNS_SHOWN = 5


def show_drift(drift: Drift) -> None:
    if not (shifts := drift.shifts()):
        return
    count = f"{len(shifts):,} columns have" if len(shifts) > 1 else "1 column has"
    lines = [
        f"  {each.column!r} is {each.event} in {each.share:.0%} of the rows, against "
        f"{'' if drift.has_shares else 'at most '}{each.training_share:.0%} in training"
        for each in shifts[:_COLUMNS_SHOWN]
    ]
    if rest := shifts[_COLUMNS_SHOWN:]:
        lines.append(f"  and {len(rest):,} more, which moved less")
    warn("\n".join([f"{count} moved since training", *lines]), "drift")
