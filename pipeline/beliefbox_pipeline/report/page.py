"""The report as one HTML file that needs no network."""

import base64
import re
from pathlib import Path

import jinja2

from beliefbox_pipeline.report import conclusions, heat_maps, suite_conclusions, words
from beliefbox_pipeline.report.claims import about_the_margin
from beliefbox_pipeline.report.colours import BAND, DARK, INK, PAPER, RULE
from beliefbox_pipeline.report.paper import paper_title
from beliefbox_pipeline.report.section import Section
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.report.trust import about_the_probabilities
from beliefbox_pipeline.study.claims import MARGIN

# Only the page's copy of a figure has these rules: its file is for paper.
_DARK_RULES = "".join(
    f'[style*="{part}: {light}"]{{{part}:{dark}!important}}'
    for light, dark in DARK.items()
    for part in ("fill", "stroke")
)
_DARK_STYLE = f"<style>@media (prefers-color-scheme:dark){{{_DARK_RULES}}}</style>".encode()


def render_page(sections: list[Section], overview: Table | None) -> str:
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
        suite_conclusions=suite_conclusions,
        words=words,
        about_the_margin=about_the_margin,
        about_the_probabilities=about_the_probabilities,
        heat_maps=heat_maps,
        paper_title=paper_title,
        theme={"ink": INK, "paper": PAPER, "rule": RULE, "band": BAND},
        dark=DARK,
        margin=MARGIN,
    )
    page = environment.get_template("page.html.jinja").render(
        sections=sections, overview=overview, methods=_method_lines(sections)
    )
    # A number stays on one line with its margin.
    return re.sub(r" ± (?=\d)", "&nbsp;±&nbsp;", page)


def _method_lines(sections: list[Section]) -> list[tuple[str, str, str]]:
    """For the glossary: a title, a colour and what it is."""
    lines: dict[tuple[str, str, str], None] = {}
    for section in sections:
        roster = section.roster
        for key in (*section.metrics["methods"], *section.metrics.get("baselines", ())):
            lines[roster.name(key), roster.colour(key), roster.about(key)] = None
    return list(lines)


def _data_address(svg: bytes) -> str:
    themed = svg.replace(b"</svg>", _DARK_STYLE + b"</svg>")
    return "data:image/svg+xml;base64," + base64.b64encode(themed).decode()
