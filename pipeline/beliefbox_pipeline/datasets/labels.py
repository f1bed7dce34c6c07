"""Reading a column of class names."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.numerals import holds_numbers, parse_numbers
from beliefbox.inputs.reader import as_text
from beliefbox.inputs.spelling import (
    MISSING_MARKS,
    loose_spelling,
    match_spellings,
    plain_spelling,
    spelling_notice,
    tidy,
    usual_spellings,
    why_quantity,
)
from beliefbox.study.rows import Rows

#: What tools write for a missing label. `None` and `-` are as often classes.
NO_LABEL = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?")


def training_labels(
    path: Path, cells: "pd.Series[Any]", unlabelled: Collection[str], as_written: bool
) -> tuple["pd.Categorical[str]", list[str]]:
    """The classes, and a notice if spellings were joined, which they are not `as_written`."""
    text = as_text(cells)
    text = text.mask(text.isin(unlabelled), "")
    # pandas writes whole numbers as 1.0 as soon as one row is unlabelled.
    if text.str.fullmatch(r"(?:-?[0-9]+(?:[.,]0)?)?").all():
        text = text.str.replace("[.,]0$", "", regex=True)
    first: dict[str, str] = {}
    names = {name: first.setdefault(plain_spelling(name), tidy(name)) for name in text.unique()}
    text = text.map(names)
    respelt = {} if as_written else usual_spellings(Counter(text[text != ""].tolist()))
    if not respelt:
        return _as_classes(path, text), []
    notice = spelling_notice(respelt, "also name the column with --text (`text:` in params.yaml)")
    return _as_classes(path, text.replace(respelt)), [f"{path}, column {cells.name!r}: {notice}"]


def refuse_a_quantity(path: Path, cells: "pd.Series[Any]") -> None:
    counts = as_text(cells).value_counts()
    counts = counts[~counts.index.str.lower().isin(MISSING_MARKS)]
    if not len(counts) or not holds_numbers(counts.index.to_series()):
        return
    # Only their order and size matter here, so either decimal mark will do.
    point, comma = (parse_numbers(counts.index.to_series(), mark) for mark in ".,")
    values = np.where(np.isnan(point), comma, point)
    is_read = ~np.isnan(values)
    if reason := why_quantity(values[is_read], counts.to_numpy()[is_read]):
        raise BeliefboxError(
            f"{path}, column {cells.name!r}: {reason}. To predict it, use --target. If they are "
            "classes, also name the column with --text (`text:` in params.yaml)"
        )


def known_labels(cells: "pd.Series[Any]", classes: Sequence[str]) -> "pd.Series[str]":
    """A later file's labels, spelt as `classes` spells them, with "" for an unlabelled row."""
    text = as_text(cells)
    written = [name for name in text.unique() if name]
    as_written = match_spellings(written, classes)
    plainly = match_spellings(map(_plainest, written), classes)
    names = {"": ""}
    for name, match, other in zip(written, as_written, plainly, strict=True):
        missing = name in NO_LABEL and name not in classes
        names[name] = "" if missing else match or other or tidy(name)
    return text.map(names).astype("str")


def labels_to_score(
    path: Path, cells: "pd.Series[Any]", training: Rows, unlabelled: Collection[str] = ()
) -> tuple[Array, "pd.Categorical[str]"]:
    """Which rows of a test file have a label, as only those can be scored, and their classes."""
    classes = list(training.labels.categories)
    names = known_labels(cells, classes)
    is_labelled = ~names.isin(["", *unlabelled]).to_numpy()
    labels = _as_classes(path, names[is_labelled])
    require_a_known_class(path, str(cells.name), list(labels.categories), classes)
    return is_labelled, labels


def require_a_known_class(
    path: Path, column: str, labels: Collection[str], classes: Sequence[str]
) -> None:
    if not set(labels) & set(classes):
        raise BeliefboxError(
            f"{path}, column {column!r}: has no known class. It has {_some(labels)}, "
            f"and training has {_some(classes)}"
        )


def _as_classes(path: Path, text: "pd.Series[str]") -> "pd.Categorical[str]":
    names = sorted(set(text.unique()) - {""})
    if not names:
        raise BeliefboxError(f"{path}: column {text.name!r} has no labels")
    limits.check_limit(f"{path}, column {text.name!r}", len(names), "classes", limits.MAX_CLASSES)
    if all(name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    return pd.Categorical(text.mask(text == ""), pd.Index(names))


def lookalike_notices(names: Sequence[str], kind: str) -> list[str]:
    first: dict[str, str] = {}
    notices = []
    for name in names:
        spelling = loose_spelling(_plainest(name))
        if spelling and first.setdefault(spelling, name) != name:
            notices.append(
                f"{first[spelling]!r} and {name!r} differ only in letter case or spelling, and "
                f"are taken for two {kind}. If they are one, spell them alike"
            )
    return notices


def _plainest(text: str) -> str:
    """Without full-width forms, invisible characters, or the full stop of UCI's test files."""
    plain = unicodedata.normalize("NFKC", text)
    if not plain.isprintable():
        plain = "".join(letter for letter in plain if letter.isprintable() or letter.isspace())
    return plain.removesuffix(".")


def _some(names: Collection[str]) -> str:
    return ", ".join(repr(name[:40]) for name in sorted(names)[:5]) or "none"
