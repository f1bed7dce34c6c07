"""A suite's tables and figures, on made-up scores."""

from xml.etree import ElementTree

import pytest

from beliefbox_pipeline.report.figures import BAND, INK
from beliefbox_pipeline.report.suite import suite_section
from beliefbox_pipeline.workspace.suites import Suite

SUITE = Suite(tables=["in/a.csv"], data={"label": "y"}, methods={"ffn": {}})


def suite_tables(metrics):
    return suite_section("many", SUITE, metrics).tables


def by_name(table):
    return {row[0]: row[1:] for row in table.rows}


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_tables_tell_what_was_put_in(suite_of):
    tables = suite_tables(suite_of(12))
    ratios, training = by_name(tables["ratios"]), by_name(tables["training"])
    assert ratios["DBN+loss"][1::3] == ["12/0/0", "better"]
    assert ratios["FFN-DBN, mean of 2 δ"][1::3] == ["0/0/12", "worse"]
    scores = [each["scores"] for each in suite_of(12)["tables"].values()]
    assert ratios["BL"][2] == f"{max((e['bl'] + 0.01) / (e['dbn-ffn'] + 0.01) for e in scores):.2f}"
    assert (ratios["BL"][-1], ratios["EL-DBNOPT †"][-1]) == ("tied", "no difference that matters")
    assert (training["EL-DBNOPT †"][0], training["FFN-DBNOPT"][1]) == ("75%", "25%")
    assert (training["BL"][2], training["DBN+loss"][2]) == ("1", "0")
    assert [name for name, row in by_name(tables["scores"]).items() if "‡" in str(row)] == [
        "table_0"
    ]
    claim, verdict, evidence = tables["claims"].rows[0]
    assert claim.startswith("1.") and verdict == "contradicted" and "12/0/0" in evidence
    assert tables["claims"].data["ratio"][0] == pytest.approx(0.7, abs=0.04)
    assert "On 12 tables the box keeps" in tables["claims"].rows[4][2]


def test_a_verdict_that_is_withheld_for_too_few_tables_says_so(suite_of):
    _, verdict, evidence = suite_tables(suite_of(4))["claims"].rows[0]
    assert verdict == "undecided" and evidence.startswith("Too few tables")


@pytest.mark.parametrize("count", [1, 12])
def test_the_figures_show_every_row_the_margin_and_each_clique(suite_of, count):
    metrics = suite_of(count)
    section = suite_section("many", SUITE, metrics)
    assert section.subject == "Predicting 'y' in a.csv."
    forest, ranks = (section.figures[name].svg for name in ("forest-plot", "critical-differences"))
    assert {"1", "DBN+loss", "EL-DBNOPT †", "FFN-DBN"} <= set(texts(forest))
    assert f"fill: {BAND}".encode() in forest
    assert f"BL ({metrics['rows']['bl']['rank']:.1f})" in texts(ranks)
    assert ranks.count(f"stroke: {INK}; stroke-width: 3;".encode()) == len(metrics["cliques"]) > 0
