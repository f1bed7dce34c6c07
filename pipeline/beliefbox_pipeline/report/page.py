"""The report as one HTML file that needs no network."""

import base64
from pathlib import Path

import jinja2

from beliefbox_pipeline.report import summary, words
from beliefbox_pipeline.report.paper import paper_title
from beliefbox_pipeline.report.section import Section


def render_page(sections: list[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["svg"] = _data_address
    return environment.get_template("page.html.jinja").render(
        sections=sections, summary=summary, words=words, paper_title=paper_title
    )


def _data_address(svg: bytes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg).decode()
