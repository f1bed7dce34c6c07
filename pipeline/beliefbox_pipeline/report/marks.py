"""The mark of a method that never left its start, whose figures are its start's and not its own."""

from typing import Any

from beliefbox_pipeline.report.roster import Roster
from beliefbox_pipeline.report.tabular import Row

KEPT_START = "†"
MEANING = f"{KEPT_START} Kept its start, as no epoch of training improved on it"

Entry = dict[str, Any]


def starts_kept(entry: Entry) -> int:
    """In how many seeds. A baseline has no start."""
    return sum(each.get("best_epoch") == 0 for each in entry["seeds"].values())


def never_moved(entry: Entry) -> bool:
    return starts_kept(entry) == len(entry["seeds"])


def marked(text: str, entry: Entry) -> str:
    return f"{text} {KEPT_START}" if starts_kept(entry) else text


def method_row(roster: Roster, key: str, entry: Entry) -> Row:
    """The beginning of a method's row, in any table."""
    return Row(
        {"Method": marked(roster.title(key), entry)},
        {"method": key, "title": roster.name(key), "seeds_that_kept_start": starts_kept(entry)},
        roster.colour(key),
    )


def footnotes(roster: Roster, entries: dict[str, Entry]) -> list[str]:
    counts = [
        f"{roster.name(key)} in {kept} of {len(each['seeds'])} seeds"
        if len(each["seeds"]) > 1
        else roster.name(key)
        for key, each in entries.items()
        if (kept := starts_kept(each))
    ]
    return [f"{MEANING}: {'; '.join(counts)}."] if counts else []
