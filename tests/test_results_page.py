import pytest

from beliefbox_pipeline.report.claims import PAPER_ERRORS
from results_page import SETTINGS, Run, judged, pages, read_runs, with_parts


def test_the_results_page_and_the_readme_match_the_recorded_runs():
    for path, text in pages(read_runs()).items():
        assert path.read_text() == text, f"{path.name} is out of date: run `make results`"


@pytest.mark.parametrize("suffix", SETTINGS.values())
@pytest.mark.parametrize("tables", ["pmlb", "mixed"])
def test_the_recorded_verdicts_are_those_of_todays_rules(tables, suffix):
    name = f"{tables}-judging{suffix}"
    recorded = read_runs()[name].metrics
    found = judged(name, recorded["tables"])
    for claim, own in recorded["verdicts"].items():
        assert found["verdicts"][claim]["verdict"] == own["verdict"], "run `make results`"
        for key, figures in own["evidence"].items():
            assert found["verdicts"][claim]["evidence"][key] == pytest.approx(figures)


@pytest.mark.parametrize(("error", "behind"), [(0.0399, []), (0.0401, ["DBN-FFN"])])
def test_two_standard_errors_over_the_papers_isolet_figure_is_four_per_cent(error, behind):
    methods = {key: {"test_error": 0.01} for key in PAPER_ERRORS.index}
    methods["dbn-ffn"]["test_error"] = error
    assert Run({"test_rows": 1559, "methods": methods}, "isolet").behind_the_paper == behind


def test_a_method_that_a_run_lacks_is_shown_as_not_run_and_not_as_a_match():
    methods = {"dbn-ffn": {"test_error": 0.0136, "test_margin": 0.002}}
    run = Run({"test_rows": 10_000, "methods": methods}, "mnist-deep")
    assert (run.cell("dbn-ffn"), run.cell("bl")) == ("1.36 ± 0.20 (1.14) ✗", "not run (1.72)")


def _part(error, **differences):
    """A run in which each method is one comparison with DBN-FFN, at a standard error of 0.001."""
    methods = {"dbn-ffn": {"test_error": error}}
    for key, value in differences.items():
        found = {"value": value, "margin": 0.00196, "standard_error": 0.001, "freedom": 1e9}
        methods[key] = {"test_error": error + value, "against": {"dbn-ffn": found}}
    return Run({"methods": methods, "entries": {key: {} for key in methods}}, None)


def test_a_part_adds_only_the_methods_that_its_own_experiment_lacks():
    runs = {"deep": _part(0.01), "deep.joint": _part(0.02, bl=0.005), "deep-x": _part(0, ffn=0.1)}
    methods = with_parts("deep", runs).metrics["methods"]
    errors = {key: each["test_error"] for key, each in methods.items()}
    assert errors == pytest.approx({"dbn-ffn": 0.01, "bl": 0.025})
    assert list(runs["deep"].metrics["methods"]) == ["dbn-ffn"]


def test_the_intervals_of_all_the_parts_hold_together():
    runs = {"deep": _part(0.01, ffn=0.002), "deep.joint": _part(0.02, bl=0.005)}
    whole = with_parts("deep", runs)
    # Two comparisons share the 5%, and the normal distribution's 98.75% point is 2.2414.
    for method, value in {"ffn": 0.002, "bl": 0.005}.items():
        found = whole.metrics["methods"][method]["against"]["dbn-ffn"]
        assert (found["value"], found["margin"]) == pytest.approx((value, 0.0022414), rel=1e-4)
    assert runs["deep.joint"].metrics["methods"]["bl"]["against"]["dbn-ffn"]["margin"] == 0.00196
