"""Writes docs/results.md and its figures from docs/results/*.json."""

import json
import math
from copy import deepcopy
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from beliefbox.core.metrics import METRICS, metric_of
from beliefbox.methods import BUILT_IN, REFERENCE
from beliefbox.statistics.across import log_scores
from beliefbox.statistics.paired import one_of, plot_intervals
from beliefbox_pipeline.evaluation.suite import Tables, ratio_of, suite_metrics
from beliefbox_pipeline.report import figures as drawn
from beliefbox_pipeline.report.claims import PAPER_ERRORS, judge
from beliefbox_pipeline.report.suite import as_ratio, as_share, forest_plot, ranked_rows
from beliefbox_pipeline.report.words import Names, as_markdown, marked, seed_count, title_of
from beliefbox_pipeline.stored.results import Json, Results
from beliefbox_pipeline.workspace.claims import CLAIMS, REPRESENTATION, Claim
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import built_in, read_yaml
from beliefbox_pipeline.workspace.plugins import read_plugins, use_plugins

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "results"
REPRODUCTIONS = (
    "isolet",
    "kdd-10pct",
    "mnist-shallow",
    "mnist-deep",
    "kdd-20",
    "kdd-30",
    "kdd-40",
)
#: What is measured, then the experiment, entry and score whose mean must come under the aim.
RECORDS = (
    ("MNIST", "mnist-best", REFERENCE, "test_error", 0.0092),
    ("MNIST, 100 labels", "mnist-few", "labels-100", "test_error", 0.135),
    ("MNIST, 1,000 labels", "mnist-few", "labels-1000", "test_error", 0.048),
    ("ISOLET", "isolet-best", REFERENCE, "test_error", 0.0312),
    ("KDD'99", "kdd-best", REFERENCE, "test_error", 0.0708),
    ("KDD'99", "kdd-best", REFERENCE, "test_cost", 0.2331),
)
#: The runs whose δ path is drawn, and the one whose label curve is.
WITH_DELTA_PATH, WITH_LABEL_CURVE = ("isolet-likelihood",), "mnist-shallow"
PANELS_ACROSS = 2
ERROR = METRICS["error"]
#: What each setting adds to the names of the suites.
SETTINGS = {"paper": "", "few_labels": "-few", "recipe": "-recipe"}
#: Not the paper's: DBN+loss with the masked loss, whose gradient is exact, for its generative term.
MASKED, MASKED_QUESTION = "masked", "Further: the masked loss beats DBN-FFN"


@dataclass(frozen=True)
class Run:
    #: An experiment's or a suite's metrics.json.
    metrics: Json
    paper: str | None

    @property
    def results(self) -> Results:
        return Results("", FOLDER, self.metrics, {})

    @property
    def paper_errors(self) -> "pd.Series[float]":
        return PAPER_ERRORS[self.paper]

    @property
    def seeds(self) -> str:
        return seed_count(len(self.metrics["methods"][REFERENCE]["seeds"]))

    def scores(self, name: str) -> dict[str, str]:
        return {key: ERROR.text(entry[name]) for key, entry in self.metrics["methods"].items()}

    @property
    def behind_the_paper(self) -> list[str]:
        """Which methods are more than two of the paper's standard errors above its figure."""
        rows, entries = self.metrics["test_rows"], self.metrics["methods"]
        paper = {key: percent / 100 for key, percent in self.paper_errors.items()}
        return [
            title_of(key)
            for key, error in paper.items()
            if key in entries
            and entries[key]["test_error"] > error + 2 * math.sqrt(error * (1 - error) / rows)
        ]

    def cell(self, method: str) -> str:
        """Our test error, and the paper's in brackets."""
        paper, entry = self.paper_errors, self.metrics["methods"].get(method)
        ours = "not run"
        if entry:
            ours = f"{100 * entry['test_error']:.2f} ± {100 * entry['test_margin']:.2f}"
        theirs = f" ({paper[method]:.2f})" if method in paper else ""
        return ours + theirs + (" ✗" if title_of(method) in self.behind_the_paper else "")


def read_runs() -> dict[str, Run]:
    papers = {k: v.paper for k, v in built_in().experiments.items()}
    return {
        name: Run(json.loads((FOLDER / f"{name}.json").read_bytes()), papers.get(name))
        for name in read_yaml(FOLDER / "runs.yaml")
    }


def with_parts(name: str, runs: dict[str, Run]) -> Run:
    """A run, and the methods that it lacks from those of its experiment that are named NAME.PART.

    A method's differences are from its own part's reference. Their intervals are widened to hold
    together over all the parts, as those of one run would.
    """
    main, parts = runs[name], [run for key, run in runs.items() if key.startswith(f"{name}.")]
    if not parts:
        return main
    methods = deepcopy({k: v for run in (*parts, main) for k, v in run.metrics["methods"].items()})
    pairs = [pair for entry in methods.values() for pair in entry.get("against", {}).values()]
    for pair in pairs:
        pair |= asdict(one_of(len(pairs), pair["value"], pair["standard_error"], pair["freedom"]))
    entries = {k: v for run in (*parts, main) for k, v in run.metrics["entries"].items()}
    return replace(main, metrics=main.metrics | {"methods": methods, "entries": entries})


def headline(runs: dict[str, Run]) -> str:
    columns = {"Test error, %": list(map(Names({"methods": BUILT_IN}).title, BUILT_IN))}
    for name, run in runs.items():
        columns[f"`{name}`, {run.seeds}"] = list(map(run.cell, BUILT_IN))
    return as_markdown(pd.DataFrame(columns))


def decided(runs: dict[str, Run]) -> str:
    """The verdicts that a single data set reaches."""
    findings = {name: judge(run.results) for name, run in runs.items()}
    rows = [
        (claim, f"`{name}`", by_claim[claim].verdict, by_claim[claim].evidence)
        for claim in CLAIMS
        for name, by_claim in findings.items()
        if claim in by_claim and by_claim[claim].verdict != "undecided"
    ]
    return as_markdown(pd.DataFrame(rows, columns=["Claim", "Data", "Verdict", "Points"]))


def records(runs: dict[str, Run]) -> str:
    rows = []
    for title, name, key, score, aim in RECORDS:
        entry = runs[name].metrics["methods"][key]
        seeds = sorted(seed[score] for seed in entry["seeds"].values())
        metric, margin = metric_of(score), entry["test_margin"] if score == "test_error" else None
        low, high = metric.text(seeds[0]), metric.text(seeds[-1])
        rows.append(
            {
                "Record": f"{title}, {metric.title}",
                "Run": f"`{name}`",
                "Mean": metric.text(entry[score], margin),
                "Seeds": f"{len(seeds)}: {low} to {high}",
                "Published": metric.text(aim),
                "Ours is": "lower" if entry[score] < aim else "higher",
            }
        )
    return as_markdown(pd.DataFrame(rows))


@drawn.as_file
def differences_figure(runs: dict[str, Run]) -> Figure:
    methods = [key for key in BUILT_IN if key != REFERENCE]
    rows = math.ceil(len(runs) / PANELS_ACROSS)
    figure = Figure(figsize=(2 + 3.2 * PANELS_ACROSS, 0.6 + 2.5 * rows))
    panels = drawn.panel_grid(figure, len(runs), PANELS_ACROSS)
    for panel, (name, run) in zip(panels, runs.items(), strict=True):
        ours = 100 * run.results.against(REFERENCE)[["difference", "low", "high"]].reindex(methods)
        plot_intervals(
            panel, ours.assign(value=ours["difference"], colour=drawn.BLUE).rename(title_of)
        )
        theirs = run.paper_errors.reindex(methods) - run.paper_errors[REFERENCE]
        panel.plot(theirs, range(len(methods)), "x", color=drawn.RED, zorder=3)
        panel.set_title(f"{name}, {run.seeds}")
    figure.supxlabel(
        "Test error minus DBN-FFN's, in points. Left is better.\n"
        "A dot is our mean, with its 95% interval. A cross is the paper's one run"
    )
    return figure


def reproduced(runs: dict[str, Run]) -> dict[str, Run]:
    return {name: with_parts(name, runs) for name in REPRODUCTIONS if name in runs}


def judged(suite: str, tables: Tables) -> Json:
    """By today's rules, from the tables' recorded scores."""
    described = built_in().suites[suite]
    settings = described.experiment_for(next(iter(described.data_by_table.values())))
    return suite_metrics(Experiment.model_validate(settings), tables, described.margin)


class Setting:
    """One recipe's two judging suites, apart and pooled."""

    def __init__(self, suffix: str, runs: dict[str, Run]) -> None:
        self.pmlb, self.mixed = (
            runs[f"{kind}-judging{suffix}"].metrics for kind in ("pmlb", "mixed")
        )
        self.pooled = judged(f"pmlb-judging{suffix}", self.pmlb["tables"] | self.mixed["tables"])

    def ratio(self, entry: str, against: str = REFERENCE) -> str:
        """Over all the tables, with the interval of its claim if it has one."""
        for claim in self.pooled["verdicts"].values():
            if claim.get("against") == against and entry in claim["evidence"]:
                return as_ratio(claim["evidence"][entry])
        return as_ratio(between(self.pooled, entry, self.pooled, against))

    @property
    def table(self) -> str:
        columns = {"Mixed": self.mixed, "PMLB": self.pmlb, "Pooled": self.pooled}
        rows = [
            {"Claim": claim} | {name: _cell(suite, claim) for name, suite in columns.items()}
            for claim in CLAIMS
        ]
        if MASKED in self.pooled["methods"]:
            rows.append({"Claim": MASKED_QUESTION} | {k: _masked(v) for k, v in columns.items()})
        return as_markdown(pd.DataFrame(rows)).replace(r"\*\*", "**")


def between(first: Json, entry: str, second: Json, against: str) -> Json:
    """Of two entries, in one suite or in two on the same tables."""
    ours, theirs = (
        log_scores(np.array([suite["tables"][name]["scores"][key] for name in first["tables"]]))
        for suite, key in ((first, entry), (second, against))
    )
    return ratio_of(ours - theirs, 1)


def _cell(metrics: Json, statement: str) -> str:
    judgement = metrics["verdicts"][statement]
    if not (evidence := judgement["evidence"]):
        return "cannot be measured"
    if CLAIMS[statement]:
        kept_start = ranked_rows(metrics)["kept_start"]
        lines = [
            f"{marked(title_of(key), kept_start[key])} {as_ratio(evidence[key])}"
            for key in evidence
        ]
    else:
        lines = [f"{key} {as_share(evidence[key])}" for key in ("kept", "lead")]
    return "<br>".join([f"**{judgement['verdict']}**", *lines])


def _masked(metrics: Json) -> str:
    ratio = between(metrics, MASKED, metrics, REFERENCE)
    ends = np.log([ratio["low"], ratio["high"], 1 + metrics["margin"]])
    return f"**{Claim((MASKED,), 'better').of_one(*ends)}**<br>{as_ratio(ratio)}"


def pages(runs: dict[str, Run]) -> dict[Path, str]:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["percent"] = ERROR.text
    compared = reproduced(runs)
    suites = {name: Setting(suffix, runs) for name, suffix in SETTINGS.items()}
    page = templates.get_template("page.md.jinja").render(
        **suites,
        runs=runs,
        between=between,
        as_ratio=as_ratio,
        isolet_path=judge(runs["isolet-likelihood"].results)[REPRESENTATION],
        mnist_path=judge(runs["mnist-generative"].results)[REPRESENTATION],
        starts=runs["mnist-starts"].scores("validation_error"),
        few=runs["mnist-few"].scores("test_error"),
        deep=compared["mnist-deep"],
        headline=headline(compared),
        decided=decided(compared),
        missing=[name for name in REPRODUCTIONS if name not in runs],
        records=records(runs),
    )
    return {FOLDER.with_suffix(".md"): page}


def figures(runs: dict[str, Run]) -> dict[Path, bytes]:
    pooled = Setting(SETTINGS["paper"], runs).pooled
    svgs = {
        "differences": differences_figure(reproduced(runs)),
        **{f"{name}-delta-path": drawn.delta_path(runs[name].results) for name in WITH_DELTA_PATH},
        f"{WITH_LABEL_CURVE}-label-curve": drawn.label_curve(runs[WITH_LABEL_CURVE].results),
        "forest-plot": forest_plot(pooled),
        "critical-differences": drawn.critical_differences(ranked_rows(pooled), pooled["cliques"]),
    }
    return {FOLDER / f"{name}.svg": svg for name, svg in svgs.items()}


def judge_suites_again(runs: dict[str, Run]) -> None:
    """A recorded suite keeps its tables' scores, and takes today's rules."""
    for name in runs.keys() & built_in().suites.keys():
        use_plugins(read_plugins(ROOT / "params.yaml", built_in().suites[name].plugins))
        metrics = judged(name, runs[name].metrics["tables"])
        (FOLDER / f"{name}.json").write_text(json.dumps(metrics, indent=1) + "\n")


if __name__ == "__main__":
    judge_suites_again(read_runs())
    recorded = read_runs()
    for path, text in pages(recorded).items():
        path.write_text(text)
    for path, svg in figures(recorded).items():
        path.write_bytes(svg)
