"""Text for CSV files that a spreadsheet may open."""

import re

_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def as_text(cell: object) -> str:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    text = str(cell)
    risky = text.lstrip()[:1] in ("=", "+", "-", "@") or text[:1] in ("\t", "\r", "\n")
    return f"'{text}" if risky and not _NUMBER.fullmatch(text) else text
