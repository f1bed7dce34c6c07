"""A table as LaTeX that fits the text of a standard article, with no package but booktabs."""

import re
import textwrap
from functools import partial

import pandas as pd

from beliefbox_pipeline.report.tabular import Table

_MATH = {"δ": "delta", "θ": "theta", "ρ": "rho", "μ": "mu", "∞": "infty", "±": "pm", "×": "times"}
# pandas's own escaping leaves out symbols, control characters, and a row's leading [ or *.
_ESCAPES = str.maketrans(
    {chr(code): " " for code in (*range(32), 127)}
    | {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {character: f"$\\{name}$" for character, name in _MATH.items()}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "−": "$-$", "–": "--"}
    | {"†": r"\dag{}", "‡": r"\ddag{}", "’": "'", "\u200b": r"\allowbreak{}"}
)
# In points: an article's text, the space between columns, and an em at each size of type.
_TEXT_WIDTH, _SPACE = 343, 8
_SIZES = {"normalsize": 10.0, "small": 9.25, "footnotesize": 8.5, "scriptsize": 8.0}
# In ems of Computer Modern, rounded up. Any other character takes 0.53.
_EMS = (
    dict.fromkeys("ABCDEFGHKLNOPQRTUVXYZ+−±<>&_w", 0.78)
    | dict.fromkeys("MW%#@∞…m", 1.0)
    | dict.fromkeys(" .,:;'’!()[]-fijlrstI", 0.37)
)
#: Text is not wrapped into a column of fewer ems than this.
_NARROWEST = 8.5
_LONG_WORD = re.compile(r"\S{12}(?=\S{3})")


def as_latex(table: Table) -> str:
    """A wide table gets smaller type, then wraps its text, then continues in another tabular."""
    columns = pd.DataFrame([_measured(table, at) for at in range(len(table.headings))])
    fits = {"normalsize": "natural", "small": "natural", "footnotesize": "least"}
    size = next((k for k, width in fits.items() if _slack(columns[width], k) >= 0), "scriptsize")
    parts = [[0]]
    for at in range(1, len(columns)):
        if len(parts[-1]) > 1 and _slack(columns["least"][[*parts[-1], at]], size) < 0:
            parts.append([0])
        parts[-1].append(at)
    tabulars = "\\par\\medskip\n".join(_tabular(table, columns.loc[part], size) for part in parts)
    notes = "".join(f"\\par\\smallskip\\noindent {_escaped(each)}\n" for each in table.footnotes)
    return (
        f"% Needs \\usepackage{{booktabs}}\n\\begingroup\\{size}\\tabcolsep={_SPACE // 2}pt\n"
        f"{tabulars}{notes}\\par\\endgroup\n"
    )


def _measured(table: Table, at: int) -> dict[str, str | float]:
    """A column's heading, broken into lines, and its width in ems without and with wrapping."""
    cells = [row[at] for row in table.rows]
    letters = min(max(map(len, [*cells, *table.headings[at].split()])), 24)
    lines = textwrap.wrap(table.headings[at], letters, break_on_hyphens=False)
    widths = [sum(_EMS.get(each, 0.53) for each in text) for text in [*lines, *cells]]
    least = max(min(max(widths), _NARROWEST), *widths[: len(lines)])
    side, least = ("l", least) if table.is_worded(at) else ("r", max(widths))
    heading = rf"\shortstack[{side}]{{" + r"\\".join(map(_escaped, lines)) + r"\strut}"
    return {"heading": heading, "side": side, "natural": max(widths), "least": least}


def _slack(widths: "pd.Series[float]", size: str) -> float:
    """The ems that are left over beside columns of these widths."""
    return (_TEXT_WIDTH - _SPACE * (len(widths) - 1)) / _SIZES[size] - widths.sum()


def _tabular(table: Table, columns: pd.DataFrame, size: str) -> str:
    headings = columns["heading"].to_dict()
    cells = pd.DataFrame(table.rows, columns=range(len(table.headings)))[columns.index]
    style = cells.style.hide().format(_escaped).format_index(lambda at: headings[at], axis=1)
    wanted, slack = columns["natural"] - columns["least"], max(_slack(columns["least"], size), 0)
    if wanted.sum() > slack:
        shares = (columns["least"] + slack * wanted / wanted.sum()) * _SIZES[size] / _TEXT_WIDTH
        for at in columns.index[wanted > 0]:
            style.format(partial(_wrapped, shares[at]), subset=[at])
    sides = "".join(columns["side"])
    return r"\noindent" + style.to_latex(column_format=f"@{{}}{sides}@{{}}", hrules=True)


def _escaped(text: object) -> str:
    return str(text).translate(_ESCAPES)


def _wrapped(share: float, text: object) -> str:
    """A long word may break, and a number stays on one line with its margin."""
    text = _escaped(_LONG_WORD.sub("\\g<0>\u200b", str(text))).replace(r" $\pm$ ", r"~$\pm$~")
    return rf"\parbox[t]{{{share:.3f}\linewidth}}{{\raggedright {text}\strut}}"
