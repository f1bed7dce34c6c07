"""The paper's five claims and the controls' two questions, and the rules that judge them.

docs/comparing.md states the rules in words.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from beliefbox.methods import REFERENCE

if TYPE_CHECKING:  # it needs SciPy, which the small install lacks
    from beliefbox.statistics.across import Interval

Verdict = Literal["supported", "contradicted", "no difference that matters", "undecided"]

LONGER = "dbn-ffn-longer"
#: A difference of less than this share of the reference's score does not matter.
MARGIN = 0.05
#: A suite needs this many tables for a verdict.
FEWEST_TABLES = 5
#: A representation is good if it keeps this share of its start's gain over independent inputs.
GOOD_SHARE = 0.5
REPRESENTATION = "5. The box keeps a good representation"


@dataclass(frozen=True)
class Claim:
    """A claim that some methods are worse, better or no worse than the reference."""

    methods: tuple[str, ...]
    relation: Literal["worse", "better", "no worse"]
    reference: str = REFERENCE

    def of_one(self, low: float, high: float, margin: float) -> Verdict:
        """The verdict on one method, from the interval of its difference. Higher is worse."""
        if self.relation == "no worse":
            return _either(high < margin, low > margin)
        outcome = standing(low, high, margin)
        if outcome == "no difference that matters":
            return outcome
        return _either(outcome == self.relation, outcome != "tied")

    def verdict(self, intervals: Mapping[str, tuple[float, float]], margin: float) -> Verdict:
        """All its methods need the same verdict, but any one can contradict it.

        `intervals` lacks the methods whose runs say nothing.
        """
        verdicts = {
            self.of_one(*intervals[method], margin) if method in intervals else "undecided"
            for method in self.methods
        }
        return verdicts.pop() if len(verdicts) == 1 else _either(False, "contradicted" in verdicts)


_DBNOPT = ("ffn-dbnopt", "el-dbnopt")
#: In the paper's order. The fifth compares likelihoods, and `of_representation` judges it.
CLAIMS: dict[str, Claim | None] = {
    "1. DBN+loss is worse than DBN-FFN": Claim(("dbn-loss",), "worse"),
    "2. A box around the pretrained θ* is worse": Claim(("ffn-dbn", "el-dbn"), "worse"),
    "3. A box around the fine-tuned θ* is no worse": Claim(_DBNOPT, "no worse"),
    "4. BL is better": Claim(("bl",), "better"),
    REPRESENTATION: None,
    "Control: pretraining helps": Claim(("ffn",), "worse"),
    "Control: DBNOPT beats extra epochs": Claim(_DBNOPT, "better", LONGER),
}


def _either(supported: bool, contradicted: bool) -> Verdict:
    return "supported" if supported else "contradicted" if contradicted else "undecided"


def standing(
    low: float, high: float, margin: float
) -> Literal["better", "worse", "tied", "no difference that matters"]:
    """From the interval of a difference in which higher is worse."""
    if -margin < low and high < margin:
        return "no difference that matters"
    return "better" if high < 0 else "worse" if low > 0 else "tied"


def of_representation(kept: "Interval", lead: "Interval") -> Verdict:
    """Judge the share of the gain in likelihood that a box keeps, and its lead over no box."""
    return _either(kept.low > GOOD_SHARE and lead.low > 0, kept.high < GOOD_SHARE)
