"""The apostrophe that stops a spreadsheet from running a CSV file's text as a formula."""

import re

_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def guarded(cell: object) -> str:
    """The cell's text, after an apostrophe if it needs one."""
    text = str(cell)
    return f"'{text}" if _needs_guard(text) else text


def unguarded(text: str) -> str:
    """The inverse of `guarded`."""
    return text[1:] if text.startswith("'") and _needs_guard(text) else text


def _needs_guard(text: str) -> bool:
    # Text that looks guarded already is guarded once more, or reading would take its apostrophe.
    text = text.lstrip("'")
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return is_formula or text.startswith(("\t", "\r", "\n"))
