"""The report as one HTML file that needs no network, and the files that it links to."""

import base64
import re
from pathlib import Path

import jinja2

from beliefbox_pipeline.report import conclusions, heat_maps, words
from beliefbox_pipeline.report.claims import about_the_margin
from beliefbox_pipeline.report.columns import ColumnsSection
from beliefbox_pipeline.report.drawing import BAND, DARK, INK, PAPER, RULE
from beliefbox_pipeline.report.latex import as_latex
from beliefbox_pipeline.report.paper import PAPER_TITLES
from beliefbox_pipeline.report.section import Section
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.study.claims import MARGIN

# Only the page's copy of a figure has these rules: its file is for paper.
_DARK_RULES = "".join(
    f'[style*="{part}: {light}"]{{{part}:{dark}!important}}'
    for light, dark in DARK.items()
    for part in ("fill", "stroke")
)
_DARK_STYLE = f"<style>@media (prefers-color-scheme:dark){{{_DARK_RULES}}}</style>".encode()


def render_page(sections: list[Section], summary: Table | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = _data_address
    environment.globals.update(
        conclusions=conclusions,
        words=words,
        about_the_margin=about_the_margin,
        heat_maps=heat_maps,
        paper_titles=PAPER_TITLES,
        theme={"ink": INK, "paper": PAPER, "rule": RULE, "band": BAND},
        dark=DARK,
        margin=MARGIN,
    )
    page = environment.get_template("page.html.jinja").render(
        sections=sections, summary=summary, methods=_method_lines(sections)
    )
    # A number stays on one line with its margin.
    return re.sub(r" ± (?=\d)", "&nbsp;±&nbsp;", page)


def linked_files(sections: list[Section], summary: Table | None) -> dict[str, str | bytes]:
    files: dict[str, str | bytes] = {}
    tables = {"summary": summary} if summary else {}
    for section in sections:
        files |= {f"{section.name}/{name}.svg": svg for name, svg in section.figures.items()}
        tables |= {f"{section.name}/{name}": table for name, table in section.tables.items()}
    for path, table in tables.items():
        files |= {f"{path}.csv": table.as_csv(), f"{path}.tex": as_latex(table)}
    return files


def _method_lines(sections: list[Section]) -> list[tuple[str, str, str]]:
    """Each method's title, colour and description, for the glossary."""
    own = [each for each in sections if not isinstance(each, ColumnsSection)]
    lines = [(s.names.name(k), s.names.colour(k), s.names.about(k)) for s in own for k in s.keys]
    return list(dict.fromkeys(lines))


def _data_address(svg: bytes) -> str:
    themed = svg.replace(b"</svg>", _DARK_STYLE + b"</svg>")
    return "data:image/svg+xml;base64," + base64.b64encode(themed).decode()
