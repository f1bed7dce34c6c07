"""A table of text, and its forms for other programs."""

import csv
import io
from dataclasses import dataclass

from beliefbox_pipeline.tables.spreadsheet import as_text

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "\n": " ", "\r": " "}
    | {"±": r"$\pm$", "δ": r"$\delta$", "θ": r"$\theta$", "∞": r"$\infty$", "–": "--"}
)


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]

    @classmethod
    def of_columns(cls, columns: dict[str, list[str]]) -> "Table":
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])

    def as_csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows(map(as_text, row) for row in (self.headings, *self.rows))
        # Without the mark, Excel misreads ± and δ.
        return "\ufeff" + text.getvalue()

    def as_markdown(self) -> str:
        """For the project's own text: only the star of θ* is escaped."""
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        return "\n".join("| " + " | ".join(line).replace("*", r"\*") + " |" for line in lines)

    def as_latex(self) -> str:
        """A tabular, with the rules of the booktabs package."""
        heading, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in (self.headings, *self.rows)
        )
        begin = rf"\begin{{tabular}}{{l{'r' * (len(self.headings) - 1)}}}"
        lines = [begin, r"\toprule", heading, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
        return "\n".join(lines) + "\n"
