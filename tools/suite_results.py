"""The results page's verdicts: each setting's two judging suites, apart and pooled."""

import numpy as np
import pandas as pd

from beliefbox.methods import REFERENCE
from beliefbox.statistics.across import log_scores
from beliefbox_pipeline.evaluation.suite import Tables, ratio_of, suite_metrics
from beliefbox_pipeline.report.page import as_markdown
from beliefbox_pipeline.report.suite import as_ratio, ranked_rows
from beliefbox_pipeline.report.words import marked, title_of, with_minus
from beliefbox_pipeline.stored.results import Json
from beliefbox_pipeline.workspace.claims import CLAIMS, Claim
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import built_in

#: What each setting adds to the names of the suites.
SETTINGS = {"paper": "", "few_labels": "-few", "recipe": "-recipe"}
#: Not the paper's: DBN+loss with the masked loss, whose gradient is exact, for its generative term.
MASKED, MASKED_QUESTION = "masked", "Further: the masked loss beats DBN-FFN"


def judged(suite: str, tables: Tables) -> Json:
    """By today's rules, from the tables' recorded scores."""
    own = built_in().suites[suite]
    settings = own.experiment_for(next(iter(own.data_by_table.values())))
    return suite_metrics(Experiment.model_validate(settings), tables, own.margin)


class Setting:
    def __init__(self, suffix: str, recorded: dict[str, Json]) -> None:
        self.pmlb, self.mixed = (recorded[f"{each}-judging{suffix}"] for each in ("pmlb", "mixed"))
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
            {"Claim": claim} | {name: _cell(each, claim) for name, each in columns.items()}
            for claim in CLAIMS
        ]
        if MASKED in self.pooled["methods"]:
            rows.append({"Claim": MASKED_QUESTION} | {k: _masked(v) for k, v in columns.items()})
        return as_markdown(pd.DataFrame(rows)).replace(r"\*\*", "**")


def between(first: Json, entry: str, second: Json, against: str) -> Json:
    """Of two entries, in one suite or in two on the same tables."""
    ours, theirs = (
        log_scores(np.array([each["tables"][name]["scores"][key] for name in first["tables"]]))
        for each, key in ((first, entry), (second, against))
    )
    return ratio_of(ours - theirs, 1)


def _cell(metrics: Json, statement: str) -> str:
    found = metrics["verdicts"][statement]
    if not (evidence := found["evidence"]):
        return "cannot be measured"
    if CLAIMS[statement]:
        kept_start = ranked_rows(metrics)["kept_start"]
        lines = [
            f"{marked(title_of(key), kept_start[key])} {as_ratio(evidence[key])}"
            for key in evidence
        ]
    else:
        form = "{mean:z.0%} ({low:z.0%} to {high:z.0%})"
        lines = [with_minus(f"{key} {form.format(**evidence[key])}") for key in ("kept", "lead")]
    return "<br>".join([f"**{found['verdict']}**", *lines])


def _masked(metrics: Json) -> str:
    found = between(metrics, MASKED, metrics, REFERENCE)
    ends = np.log([found["low"], found["high"], 1 + metrics["margin"]])
    return f"**{Claim((MASKED,), 'better').of_one(*ends)}**<br>{as_ratio(found)}"
