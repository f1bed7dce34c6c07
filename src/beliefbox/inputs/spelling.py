"""Recognising a category, a class or a column after a person or a tool has respelt it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from beliefbox.core.data import Array

MISSING_MARKS = ["", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"]
_FLAGS = {"true": "1", "false": "0"}
_WHOLE = re.compile(r"(-?[0-9]+)(?:\.0+|,0{1,2})")
_NUMBER = re.compile(r"\+?(-?)([0-9]+)(?:[.,]([0-9]*))?")
# So many letters in both cases are an alphabet, where `y`, `Y`, `n` and `N` are careless typing.
_FEWEST_LETTERS = 4
_GENOTYPE = re.compile(r"(?:([a-z])\1)+")
_MOST_LEVELS = 20
_RARE_ROWS, _RARE_SHARE = 3, 0.1


def tidy(text: str) -> str:
    """Without the differences that nobody can see: padding, and the Unicode form."""
    return unicodedata.normalize("NFC", text).strip()


def folded(text: str) -> str:
    """Tidy, and without differences of case or spacing."""
    return " ".join(tidy(text).casefold().split())


def first_names(names: Sequence[str], most: int = 5) -> str:
    """For a message."""
    return ", ".join(map(repr, names[:most])) + (", …" if len(names) > most else "")


def plain_spelling(text: str) -> str:
    """The same for spellings that never mean two things, as TRUE and True, or 415 and 415.0."""
    text = tidy(text)
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in _FLAGS else text


@lru_cache(maxsize=2**16)
def loose_spelling(text: str) -> str:
    """The same for spellings that seldom mean two things, as a and A, 007 and 7, or NA and ""."""
    text = " ".join(plain_spelling(text.strip("'")).casefold().split()).removesuffix(" 00:00:00")
    if number := _NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups("")
        return f"{sign}{whole.lstrip('0') or 0}.{fraction.rstrip('0')}".removesuffix(".")
    # A lone minus is as often a value, beside a plus.
    return "" if text in MISSING_MARKS and text != "-" else _FLAGS.get(text, text)


@lru_cache(maxsize=2**16)
def is_missing_category(text: str) -> bool:
    """`None` and `-` are as often categories."""
    return not loose_spelling(text) and tidy(text).lower() != "none"


def match_spellings(texts: Iterable[str], known: Sequence[str]) -> list[str | None]:
    """The known name that each text spells. None if it spells none, or could be several."""
    matches: dict[str, str | None] = {name: name for name in known}
    texts = list(texts)
    for spelling in (plain_spelling, loose_spelling):
        if pending := [text for text in texts if matches.get(text) is None]:
            alike = _by_spelling(known, spelling)
            for text in pending:
                names = alike.get(spelling(text), [])
                matches[text] = names[0] if len(names) == 1 else None
    return [matches[text] for text in texts]


def match_names(present: Iterable[Any], wanted: Sequence[str]) -> list[Any]:
    """The `present` names, respelt where one is a wanted name but for case or spacing."""
    present = list(present)
    if not (absent := sorted(set(wanted).difference(present))):
        return present

    def spelling(name: str) -> str:
        return folded(name.replace("_", " "))

    spare = _by_spelling([*map(str, set(present).difference(wanted))], spelling)
    respelt = {
        spare[key][0]: names[0]
        for key, names in _by_spelling(absent, spelling).items()
        if len(names) == 1 == len(spare.get(key, ()))
    }
    return [respelt.get(str(name), name) for name in present]


def usual_respellings(name: str) -> set[str]:
    """What tools commonly make of `name`, for a runtime that can only look text up."""
    forms = {name, tidy(name), plain_spelling(name), loose_spelling(name)}
    if not loose_spelling(name):
        forms |= {*MISSING_MARKS, "NaN"}
    for word, digit in _FLAGS.items():
        if digit in forms:
            forms.add(word)
    wholes = [form for form in forms if form.removeprefix("-").isdecimal()]
    forms |= {whole + zeros for whole in wholes for zeros in (".0", ".00", ",0")}
    forms |= {case(form) for form in forms for case in (str.lower, str.upper, str.title)}
    forms |= {unicodedata.normalize("NFD", form) for form in forms}
    return {padded for form in forms for padded in (form, f" {form}", f"{form} ")}


def _by_spelling(names: Sequence[str], spelling: Callable[[str], str]) -> dict[str, list[str]]:
    alike = defaultdict(list)
    for name in names:
        alike[spelling(name)].append(name)
    return alike


def usual_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each label that differs from a commoner one only in case or spacing, that other label.

    There are none if case plainly tells the classes apart: in an alphabet, in genotypes such as
    `AA` and `Aa`, or where no other class would be left.
    """
    alike = defaultdict(list)
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        alike[folded(label)].append(label)
    varied = [spelling for spelling, labels in alike.items() if len(labels) > 1]
    is_alphabet = sum(len(spelling) == 1 for spelling in varied) >= _FEWEST_LETTERS
    if is_alphabet or len(alike) < 2 or all(map(_GENOTYPE.fullmatch, alike)):
        return {}
    return {label: labels[0] for labels in alike.values() for label in labels[1:]}


def spelling_notice(respelt: Mapping[str, str], remedy: str) -> str:
    pairs = ", ".join(f"{label!r} as {usual!r}" for label, usual in list(respelt.items())[:5])
    return (
        f"labels that differ only in letter case or spacing are one class, which reads {pairs}. "
        f"To keep them apart, {remedy}"
    )


def why_quantity(values: Array, counts: Array) -> str | None:
    """From a label's distinct numbers, and the rows of each. None if they may be classes."""
    if len(values) <= _MOST_LEVELS:
        return None
    low, high = values.min(), values.max()
    # Classes are numbered from 0 or 1 with few numbers left out, or else each has some rows.
    is_numbering = 0 <= low <= 1 and high < 2 * len(values)
    is_thin = np.mean(counts < _RARE_ROWS) >= _RARE_SHARE
    if not ((values % 1).any() or (is_thin and not is_numbering)):
        return None
    return (
        f"holds {len(values):,} different numbers from {low:g} to {high:g}, so it is a quantity "
        "and not a set of classes"
    )
