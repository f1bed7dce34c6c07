"""What people see. Text is printed as it is, never as markup."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_PLAIN_LINE_SECONDS = 10
_CLASSES_SHOWN = 30
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@cache
def console() -> "Console":
    """Rich is imported on first use, as most stages only print lines."""
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def say(text: str) -> None:
    print(_printable(text), flush=True)


def warn(text: str, level: str = "warning") -> None:
    print(f"{level}: {_printable(text)}", file=sys.stderr, flush=True)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.table import Table

    table = Table(*map(_printable, headings), box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        table.add_row(*(_printable(str(cell)) for cell in row))
    if not console().is_terminal:
        console().width = 160  # a log has no edge to wrap at
    console().print(table)


def show_class_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    show_table(headings, rows[:_CLASSES_SHOWN])
    if len(rows) > _CLASSES_SHOWN:
        say(f"… and {len(rows) - _CLASSES_SHOWN} more classes.")


def _printable(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL.sub(lambda control: repr(control.group())[1:-1], text)


class Bar:
    """A job's progress: a bar on a terminal, and elsewhere a plain line now and then."""

    def __init__(
        self, bars: "Progress", title: str, total: float | None, in_logs: bool = True
    ) -> None:
        self._bars, self._title, self._spoke = bars, title, time.monotonic()
        self._prints_lines = in_logs and bars.disable
        self._task = bars.add_task(title, total=total, note="")

    def update(self, done: float, note: str = "", total: float | None = None) -> None:
        self._bars.update(self._task, completed=done, note=note, total=total)
        if self._prints_lines and time.monotonic() - self._spoke >= _PLAIN_LINE_SECONDS:
            self._spoke = time.monotonic()
            task = next(task for task in self._bars.tasks if task.id == self._task)
            left = f", {task.time_remaining:.0f} s left" if task.time_remaining else ""
            say(f"{self._title}: {note}{left}")

    def close(self) -> None:
        self._bars.remove_task(self._task)


@contextmanager
def progress() -> Iterator["Progress"]:
    import rich.progress

    with rich.progress.Progress(
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(bar_width=None),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeRemainingColumn(),
        rich.progress.TextColumn("{task.fields[note]}", markup=False),
        console=console(),
        disable=not console().is_terminal,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=600,
    ) as bars:
        yield bars
