"""The report as one HTML file that needs no network: its parts, and the files that it links to."""

import base64
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from beliefbox_pipeline.report.figures import BAND, DARK, INK, PAPER, RULE
from beliefbox_pipeline.report.words import KEPT_START, with_minus
from beliefbox_pipeline.stored.results import as_csv

_MATH = {"δ": "delta", "θ": "theta", "ρ": "rho", "μ": "mu", "∞": "infty", "±": "pm", "×": "times"}
# pandas's own escaping leaves out symbols, control characters, and a row's leading [ or *.
_LATEX = str.maketrans(
    {chr(code): " " for code in (*range(32), 127)}
    | {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {character: f"$\\{name}$" for character, name in _MATH.items()}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "−": "$-$", "–": "--"}
    | {"†": r"\dag{}", "‡": r"\ddag{}", "’": "'"}
)
_HEADING_LETTERS, _LINES_SHOWN = 12, 10
# Only the page's copy of a figure has these rules: its file is for paper.
_DARK_RULES = "".join(
    f'[style*="{part}: {light}"]{{{part}:{dark}!important}}'
    for light, dark in DARK.items()
    for part in ("fill", "stroke")
)
_DARK_STYLE = f"<style>@media (prefers-color-scheme:dark){{{_DARK_RULES}}}</style>".encode()


@dataclass
class Table:
    #: The stem of its files.
    name: str
    title: str
    #: Text for people. A column with nothing in it is dropped.
    shown: pd.DataFrame
    #: The same facts as numbers, for the CSV file.
    data: pd.DataFrame
    note: str = ""
    #: The colour of each row's method.
    colours: Sequence[str] = ()
    #: The headings of the columns that hold words. The first column always does.
    words: Sequence[str] = ()
    footnotes: list[str] = field(default_factory=list)
    #: Whether its cells are sentences, which wrap.
    is_prose: bool = False
    #: Whether the page shows only its title, until that is clicked.
    is_folded: bool = False

    def __post_init__(self) -> None:
        shown = self.shown.fillna("").astype(str)
        self.shown = shown.loc[:, shown.ne("").any()]

    @property
    def rows(self) -> list[list[str]]:
        return [list(row) for row in self.shown.to_numpy()]

    def is_worded(self, column: int) -> bool:
        return column == 0 or self.is_prose or self.shown.columns[column] in self.words

    def with_mark_explained(self, when: str = "as no epoch of training improved on it") -> "Table":
        if any(KEPT_START in cell for row in self.rows for cell in row):
            self.footnotes.append(f"{KEPT_START} Kept its start, {when}.")
        return self

    def first_lines(self) -> "Table":
        """Only the CSV file keeps every line."""
        if len(self.data) <= _LINES_SHOWN:
            return self
        shown = self.shown.head(_LINES_SHOWN)
        note = f"These are the first {len(shown)} of {len(self.data):,}. The CSV file has them all."
        return replace(self, shown=shown, footnotes=[*self.footnotes, note])

    def as_csv(self) -> str:
        return "\ufeff" + as_csv(self.data, "%.8g")  # without the mark, Excel misreads θ and δ

    def as_latex(self) -> str:
        """It needs no package but booktabs. Sentences share the line's width."""
        sides = ["l" if self.is_worded(at) else "r" for at in range(self.shown.shape[1])]
        headings = list(map(_stacked, self.shown.columns, sides))
        if self.is_prose:
            weights = self.shown.map(len).max().clip(_HEADING_LETTERS) ** 0.5
            sides = [f"p{{{share:.2f}\\linewidth}}" for share in 0.9 * weights / weights.sum()]
        rows = [headings, *self.shown.map(_escaped).to_numpy()]
        head, *body = (" & ".join(cells) + r" \\" for cells in rows)
        lines = [
            r"% Needs \usepackage{booktabs}",
            r"\begingroup\footnotesize\tabcolsep=4pt",
            r"\noindent\begin{tabular}{@{}" + "".join(sides) + "@{}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"),
            *(rf"\par\smallskip\noindent {_escaped(note)}" for note in self.footnotes),
            r"\par\endgroup",
        ]
        return "\n".join(lines) + "\n"


def _stacked(title: str, side: str) -> str:
    """A heading in LaTeX, on as many lines as keep its column narrow."""
    lines = textwrap.wrap(title, _HEADING_LETTERS, break_long_words=False)
    return rf"\shortstack[{side}]{{" + r"\\".join(map(_escaped, lines)) + r"\strut}"


def _escaped(text: str) -> str:
    return text.translate(_LATEX)


def view(data: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """What a table shows of `data`. Each heading has its cells, or a format for a row's numbers.

    A format such as `{low:.1f} to {high:.1f}` leaves the cell blank if a row lacks one of them.
    """

    def cell(form: str, row: "pd.Series[Any]") -> str | None:
        try:
            return with_minus(form.format_map(row))
        except KeyError:
            return None

    shown, rows = pd.DataFrame(index=data.index), [row.dropna() for _, row in data.iterrows()]
    for title, cells in columns.items():
        shown[title] = [cell(cells, row) for row in rows] if isinstance(cells, str) else cells
    return shown


@dataclass(frozen=True)
class Figure:
    #: The stem of its file.
    name: str
    title: str
    svg: bytes
    note: str


@dataclass(frozen=True)
class Caution:
    """A reason to doubt a result, and what to do about it."""

    kind: str
    problem: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"


@dataclass
class Section:
    """In its text, backticks set off what is to be typed."""

    name: str
    #: The file and the predicted column, and then how the study was run.
    subject: str
    setup: str
    title: str
    headline: str
    #: Its line in the summary of several studies: `Method`, `Score` and `Findings`, and for the
    #: CSV file `method`, `measure`, `score`, `low` and `high`.
    summary: dict[str, object]
    #: The tables and figures in the page's order, and the figure that stands beside the headline.
    blocks: list[Table | Figure]
    lead: Figure | None = None
    model: str | None = None
    #: The terminal's line above the model's path.
    selected: str = ""
    #: Each can be pasted into a terminal in the workspace's folder.
    commands: list[str] = field(default_factory=list)
    explanation: list[str] = field(default_factory=list)
    standings: list[str] = field(default_factory=list)
    cautions: list[Caution] = field(default_factory=list)
    next_steps: list[str] = field(default_factory=list)
    #: The names of the tables that the terminal shows too, and how to read them.
    printed: Sequence[str] = ()
    how_to_read: str = ""
    #: Each entry's name, colour and description, for the glossary.
    entries: list[tuple[str, str, str]] = field(default_factory=list)

    @property
    def tables(self) -> dict[str, Table]:
        return {block.name: block for block in self.blocks if isinstance(block, Table)}

    @property
    def figures(self) -> dict[str, Figure]:
        return {
            block.name: block for block in (self.lead, *self.blocks) if isinstance(block, Figure)
        }


def summary_table(sections: list[Section]) -> Table | None:
    """The table that opens a report of several experiments or suites."""
    if len(sections) < 2:
        return None
    lines = pd.DataFrame([{"study": s.name, **s.summary, "model": s.model} for s in sections])
    shown = lines.filter(["study", "Method", "Score", "Findings"]).rename(columns=str.capitalize)
    note = "An experiment’s row has its selected method, and a suite’s that with the lowest ratio."
    data = lines.reindex(columns=["study", "method", "measure", "score", "low", "high", "model"])
    return Table("summary", "Summary", shown, data, note, is_prose=True).with_mark_explained()


def render_page(sections: list[Section], summary: Table | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = _data_address
    page = environment.get_template("page.html.jinja").render(
        sections=sections,
        summary=summary,
        entries=list(dict.fromkeys(entry for section in sections for entry in section.entries)),
        tables={name for section in sections for name in section.tables},
        theme={"ink": INK, "paper": PAPER, "rule": RULE, "band": BAND},
        dark=DARK,
    )
    # A number stays on one line with its margin.
    return re.sub(r" ± (?=\d)", "&nbsp;±&nbsp;", page)


def linked_files(sections: list[Section], summary: Table | None) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    tables = {"summary": summary} if summary else {}
    for section in sections:
        files |= {f"{section.name}/{name}.svg": fig.svg for name, fig in section.figures.items()}
        tables |= {f"{section.name}/{name}": table for name, table in section.tables.items()}
    for path, table in tables.items():
        files |= {f"{path}.csv": table.as_csv(), f"{path}.tex": table.as_latex()}
    return files


def _data_address(svg: bytes) -> str:
    themed = svg.replace(b"</svg>", _DARK_STYLE + b"</svg>")
    return "data:image/svg+xml;base64," + base64.b64encode(themed).decode()
