"""The whole page, in a browser: an experiment with entries of its own, and a suite."""

import io
import json
import shutil
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from beliefbox_pipeline.workspace.params_file import read_yaml, yaml_text
from studies import cli

TITLE = "<b>Smooth</b> $x^$"


@pytest.fixture(scope="module")
def folder(finished, suite_of, tmp_path_factory):
    """DBN-FFN has become the entry `fast`, and BL the method of a plug-in that is gone."""
    folder = tmp_path_factory.mktemp("page")
    own = shutil.copytree(finished / "results/small", folder / "results/small")
    for old, new in (("dbn-ffn", "fast"), ("bl", "smooth")):
        (own / f"curves/{old}.csv").rename(own / f"curves/{new}.csv")
        for path in (own / "metrics.json", own / "details/details.json"):
            path.write_text(path.read_text().replace(f'"{old}"', f'"{new}"'))
    metrics = json.loads((own / "metrics.json").read_text())
    metrics["entries"]["fast"] |= {"method": "dbn-ffn", "title": "fast"}
    metrics["entries"]["smooth"] |= {"title": TITLE, "about": "Rounds off \x1b corners."}
    (own / "metrics.json").write_text(json.dumps(metrics))
    predictions = pd.read_parquet(own / "details/predictions.parquet").astype(str)
    predictions = predictions.rename(
        columns=lambda name: name.replace("dbn-ffn/", "fast/").replace("bl/", "smooth/")
    )
    predictions.replace("0", "\x1b[31m").to_parquet(own / "details/predictions.parquet")
    details = json.loads((own / "details/details.json").read_text())
    details["classes"][0] = "\x1b[31m"
    (own / "details/details.json").write_text(json.dumps(details))
    (folder / "results/many").mkdir()
    (folder / "results/many/metrics.json").write_text(json.dumps(suite_of(6)))
    suite = {"tables": ["a.csv"], "data": {"label": "y"}, "layers": [4], "methods": {"ffn": {}}}
    params = {"selected": ["small", "many"], "suites": {"many": suite}}
    (folder / "params.yaml").write_text(yaml_text(read_yaml(finished / "params.yaml") | params))
    (folder / "terminal.txt").write_text(cli(folder, "report"))
    return folder


@pytest.fixture
def opened(folder, browser):
    def open_page(width=1280, scheme="light"):
        pages.append(
            browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        )
        pages[-1].goto((folder / "report/index.html").as_uri())
        return pages[-1]

    pages = []
    yield open_page
    for page in pages:
        page.close()


def test_every_file_is_linked_under_a_heading_like_its_name(folder, opened):
    links = opened().evaluate(
        """() => {
            const links = [];
            let heading;
            for (const each of document.querySelectorAll("h2, h3, a[download]"))
                if (each.href) links.push([heading, each.getAttribute("href")]);
                else heading = each.textContent;
            return links;
        }"""
    )
    written = {str(p.relative_to(folder / "report")) for p in (folder / "report").rglob("*.*")}
    assert {unquote(path) for _, path in links} == written - {"index.html"}
    assert {"summary.csv", "small/methods.tex", "many/claims.tex", "many/scores.csv"} <= written
    for heading, path in links:
        stem = path.split("/")[-1].split(".")[0]
        stem = stem.removesuffix("pick")  # its heading says "selected method"
        assert heading.lower().replace(" ", "-").replace("–", "-").startswith(stem)
        if path.endswith(".svg"):
            ElementTree.parse(folder / "report" / path)


def test_differences_are_numbers_against_the_reference_that_the_results_name(folder):
    found = pd.read_csv(folder / "report/small/differences.csv", index_col="method")
    methods = json.loads((folder / "results/small/metrics.json").read_text())["methods"]
    own = methods["smooth"]["against"]["fast"]
    expected = [own["value"], own["value"] - own["margin"], methods["smooth"]["test_error"]]
    assert found.loc["smooth", ["difference", "low", "test_error"]].tolist() == pytest.approx(
        expected
    )
    assert not (folder / "report/small/claims.csv").exists()


def test_no_table_is_empty_and_each_study_says_what_it_predicts(opened):
    page = opened()
    assert min(page.locator("tbody").evaluate_all("all => all.map(e => e.rows.length)")) > 0
    assert "Predicting the class in the data set digits." in page.locator("#small").inner_text()
    assert "Predicting 'y' in a.csv." in page.locator("#many").inner_text()


def test_entries_are_described_by_the_results_and_keep_their_methods_colour(folder, opened):
    page = opened()
    glossary = page.locator("dl").first.inner_text()
    assert TITLE in glossary and "Rounds off" in glossary and "The method dbn-ffn, with" in glossary
    assert page.locator("b").count() == 0
    colours = {
        title: {
            each.get_attribute("style").split()[-1]
            for each in page.locator(".name", has_text=title).locator(".swatch").all()
        }
        for title in (TITLE, "EL-DBNOPT", "DBN+loss")
    }
    assert all(len(each) == 1 for each in colours.values())
    assert len(distinct := set.union(*colours.values())) == 3
    for figure in ("against-the-pick", "learning-curves"):
        svg = (folder / f"report/small/{figure}.svg").read_text()
        assert all(colour in svg for colour in distinct)


def test_the_terminal_has_the_suite_and_a_summary(folder):
    printed = (folder / "terminal.txt").read_text()
    assert "contradicted" in printed and "6/0/0" in printed and "± is half the width" in printed
    assert printed.count("Best model") == 1 and "\nSummary\n" in printed


def test_on_a_phone_names_sit_beside_test_errors_and_only_tables_scroll(opened):
    page = opened(width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    methods = page.locator("#small table").first
    assert methods.locator("thead th").nth(1).inner_text() == "Test error"
    for each in [*methods.locator("td:nth-child(2)").all(), *page.locator("img").all()]:
        box = each.bounding_box()
        assert box["x"] + box["width"] <= 390 - 16
    states = page.locator(".table").evaluate_all(
        """all => all.map(e => [e.firstElementChild.scrollWidth > e.firstElementChild.clientWidth,
            getComputedStyle(e.querySelector(".more")).visibility == "visible"])"""
    )
    assert set(map(tuple, states)) == {(True, True), (False, False)}


@pytest.mark.parametrize(("scheme", "is_dark"), [("light", False), ("dark", True)])
def test_the_page_and_its_figures_follow_the_theme(opened, scheme, is_dark):
    page = opened(scheme=scheme)
    for shot in (page.screenshot(), page.locator("img").first.screenshot()):
        brightness = imread(io.BytesIO(shot))[..., :3].mean(axis=2)
        assert (np.median(brightness) < 0.2) == is_dark
        assert np.ptp(brightness) > 0.6
