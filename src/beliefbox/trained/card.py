"""A final model's card: its data, its settings, and the error to expect on new rows."""

from typing import Any, NotRequired, TypedDict


class CardData(TypedDict):
    source: str
    label: str | None
    rows_by_class: list[int]
    unlabelled_rows: int
    #: The column whose rows stayed on one side of a split. Format version 2 lacks it.
    group: NotRequired[str | None]


class Expected(TypedDict):
    metric: str
    value: float
    #: Half the width of the 95% interval, if the test rows were scored.
    margin: float | None
    error: float
    baselines: dict[str, float]
    #: The baselines that are clearly better. Format version 2 lacks it.
    beaten_by: NotRequired[list[str]]
    estimated_by: str


class Card(TypedDict):
    experiment: str
    entry: str
    title: str
    data: CardData
    #: The settings of the entry, and of those that it starts from.
    recipe: dict[str, dict[str, Any]]
    expected: Expected
