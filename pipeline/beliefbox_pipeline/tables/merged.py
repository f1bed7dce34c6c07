"""Giving a merged range's value to each of its cells."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from beliefbox.inputs.numerals import is_number
from beliefbox_pipeline.tables.layout import table_start
from beliefbox_pipeline.tables.records import HEAD_ROWS, Record


class Range(NamedTuple):
    """Counted from 1, with both ends included."""

    left: int
    top: int
    right: int
    bottom: int


def unmerged(records: Iterator[Record], ranges: list[Range]) -> Iterator[Record]:
    """`records` has every row of the sheet, even the empty ones."""
    # Downwards first, since a title that filled its row would look like the header.
    records = _filled_down(records, ranges)
    head: list[Record] = []
    for number, cells in records:
        if any(stripped := [cell.strip() for cell in cells]):
            head.append((number, stripped))
        if len(head) == HEAD_ROWS:
            break
    if not head:
        return
    start = upper = table_start(head)
    while start + 1 < len(head) and _is_upper_header(head[start], head[start + 1], ranges):
        start += 1
    top, kept = head[start][0], dict(head[:upper] + head[start:])
    # A column with no value of its own only widens another. Filled, it could repeat the label.
    used = {place for _, cells in head[start:] for place, cell in enumerate(cells) if cell}
    above = ((number, kept.get(number, [])) for number in range(1, head[-1][0] + 1))
    for (number, cells), current in _with_ranges(chain(above, records), ranges):
        for each in current if number >= top else ():
            places = used.intersection(range(each.left, each.right))
            _fill(cells, places, _first_cell(cells, each))
        yield number, cells


def _filled_down(records: Iterator[Record], ranges: list[Range]) -> Iterator[Record]:
    above: list[str] = []
    for (number, cells), current in _with_ranges(records, ranges):
        for each in current:
            if number > each.top:
                _fill(cells, [each.left - 1], _first_cell(above, each))
        above = list(cells)
        yield number, cells


def _is_upper_header(row: Record, below: Record, ranges: list[Range]) -> bool:
    """Whether a header is merged down into the next row, which then has the columns' names."""
    number, cells = row
    here = [each for each in ranges if each.top <= number <= each.bottom]
    groups_columns = any(each.right > each.left for each in here)
    return (
        any(each.bottom >= below[0] for each in here)
        and (groups_columns or [*filter(None, cells)] == [*filter(None, below[1])])
        and not any(map(is_number, cells))
    )


def _with_ranges(
    records: Iterable[Record], ranges: list[Range]
) -> Iterator[tuple[Record, list[Range]]]:
    """Each row, with the ranges that cross it."""
    waiting, current = sorted(ranges, key=lambda each: -each.top), list[Range]()
    for record in records:
        while waiting and waiting[-1].top <= record[0]:
            current.append(waiting.pop())
        current = [each for each in current if each.bottom >= record[0]]
        yield record, current


def _first_cell(cells: list[str], merged: Range) -> str:
    return "".join(cells[merged.left - 1 : merged.left])


def _fill(cells: list[str], places: Collection[int], value: str) -> None:
    cells.extend([""] * (max(places, default=-1) + 1 - len(cells)))  # a sheet's rows end early
    for place in places:
        cells[place] = value
