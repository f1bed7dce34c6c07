"""A table as LaTeX that fits the text of a standard article, with no package but booktabs."""

import re
import textwrap
from dataclasses import dataclass

from beliefbox_pipeline.report.tabular import Table

_GREEK = {"δ": "delta", "θ": "theta", "ρ": "rho", "μ": "mu", "∞": "infty", "±": "pm", "×": "times"}
_ESCAPES = str.maketrans(
    {chr(code): " " for code in (*range(32), 127)}
    | {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"$\\{name}$" for character, name in _GREEK.items()}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "−": "$-$", "–": "--"}
    | {"†": r"\dag{}", "‡": r"\ddag{}", "’": "'", "\u200b": r"\allowbreak{}"}
)
# In points: an article's text, room for error, the space between columns, and an em at each size.
_TEXT_WIDTH, _SPARE, _GAP = 345, 2, 8
_SIZES = {"normalsize": 10.0, "small": 9.25, "footnotesize": 8.5, "scriptsize": 8.0}
#: In order of preference: a size, and whether the words stay on one line.
_FITS = (("normalsize", True), ("small", True), ("footnotesize", False))
# In ems of Computer Modern, rounded up.
_CHARACTERS = (
    dict.fromkeys("ABCDEFGHKLNOPQRTUVXYZ+−±<>&_w", 0.78)
    | dict.fromkeys("MW%#@∞…m", 1.0)
    | dict.fromkeys(" .,:;'’!()[]-fijlrstI", 0.37)
)
_USUAL_CHARACTER = 0.53
#: Words are not squeezed into a column of fewer ems than this.
_NARROWEST = 8.5
_LONGEST_WORD = 12


@dataclass(frozen=True)
class _Column:
    heading: list[str]
    cells: list[str]
    is_worded: bool

    @property
    def natural(self) -> float:
        return max(map(_ems, [*self.heading, *self.cells]))

    @property
    def least(self) -> float:
        if not self.is_worded:
            return self.natural
        return max(min(self.natural, _NARROWEST), *map(_ems, self.heading))


def as_latex(table: Table) -> str:
    """Type shrinks, then words wrap, then the columns are dealt out over several tabulars."""
    first, *others = (_column(table, at) for at in range(len(table.headings)))
    size = next((fit[0] for fit in _FITS if _slack([first, *others], *fit) >= 0), "scriptsize")
    parts = [[first]]
    for column in others:
        if len(parts[-1]) > 1 and _slack([*parts[-1], column], size, False) < 0:
            parts.append([first])
        parts[-1].append(column)
    tabulars = "\\par\\medskip\n".join(_tabular(part, size) for part in parts)
    notes = "".join(rf"\par\smallskip\noindent {_escaped(each)}" + "\n" for each in table.footnotes)
    return (
        "% Needs \\usepackage{booktabs}\n"
        f"\\begingroup\\{size}\\setlength{{\\tabcolsep}}{{{_GAP // 2}pt}}%\n"
        f"{tabulars}{notes}\\par\\endgroup\n"
    )


def _column(table: Table, at: int) -> _Column:
    cells = [row[at] for row in table.rows]
    # A heading is stacked, to be no wider than its cells or its longest word.
    letters = min(max(map(len, [*cells, *table.headings[at].split()])), 2 * _LONGEST_WORD)
    heading = textwrap.wrap(table.headings[at], letters, break_on_hyphens=False)
    return _Column(heading, cells, table.is_worded(at))


def _slack(columns: list[_Column], size: str, unwrapped: bool) -> float:
    """The ems that are left over."""
    room = (_TEXT_WIDTH - _SPARE - _GAP * (len(columns) - 1)) / _SIZES[size]
    return room - sum(each.natural if unwrapped else each.least for each in columns)


def _tabular(columns: list[_Column], size: str) -> str:
    wanted = sum(each.natural - each.least for each in columns)
    granted = min(max(_slack(columns, size, False), 0) / wanted, 1) if wanted else 1
    forms, texts = [], []
    for column in columns:
        side = "l" if column.is_worded else "r"
        heading = r"\\".join(map(_escaped, column.heading))
        if len(column.heading) > 1:
            heading = rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{heading}\end{{tabular}}"
        if granted < 1 and column.least < column.natural:
            width = column.least + granted * (column.natural - column.least)
            forms.append(rf"p{{{width * _SIZES[size] / _TEXT_WIDTH:.3f}\linewidth}}")
            texts.append([heading, *(rf"\raggedright {_breakable(e)}" for e in column.cells)])
        else:
            forms.append(side)
            texts.append([heading, *map(_escaped, column.cells)])
    # \raggedright gives \\ another meaning.
    end = r" \\" if granted == 1 else r" \tabularnewline"
    headings, *rows = (" & ".join(line) + end for line in zip(*texts, strict=True))
    begin = rf"\noindent\begin{{tabular}}{{@{{}}{''.join(forms)}@{{}}}}"
    lines = [begin, r"\toprule", headings, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _ems(text: str) -> float:
    return sum(_CHARACTERS.get(character, _USUAL_CHARACTER) for character in text)


def _escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def _breakable(text: str) -> str:
    """A long word may break, and a number stays with its margin."""
    text = re.sub(rf"\S{{{_LONGEST_WORD}}}(?=\S{{3}})", "\\g<0>\u200b", text)
    return _escaped(text).replace(r" $\pm$ ", r"~$\pm$~")
