"""The paper's five claims and the controls' two questions, and the rules that judge them.

docs/comparing.md states the rules in words.
"""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["supported", "contradicted", "no difference that matters", "undecided"]

REFERENCE, LONGER = "dbn-ffn", "dbn-ffn-longer"
#: A difference of less than this share of the reference's score does not matter.
MARGIN = 0.05
#: A representation is good if it keeps this share of its start's gain over independent inputs.
GOOD_SHARE = 0.5
REPRESENTATION = "5. The box keeps a good representation"


@dataclass(frozen=True)
class Claim:
    """That some methods are `relation` than the reference."""

    methods: tuple[str, ...]
    relation: Literal["worse", "better", "no worse"]
    reference: str = REFERENCE

    def of_one(self, low: float, high: float, margin: float) -> Verdict:
        """From the interval of one method's difference, in which higher is worse."""
        if self.relation == "no worse":
            return either(high < margin, low > margin)
        if -margin < low and high < margin:
            return "no difference that matters"
        worse, better = low > 0, high < 0
        return either(worse, better) if self.relation == "worse" else either(better, worse)


_DBNOPT = ("ffn-dbnopt", "el-dbnopt")
#: In the paper's order. The fifth is no comparison of errors.
CLAIMS: dict[str, Claim | None] = {
    "1. DBN+loss is worse than DBN-FFN": Claim(("dbn-loss",), "worse"),
    "2. A box around the pretrained θ* is worse": Claim(("ffn-dbn", "el-dbn"), "worse"),
    "3. A box around the fine-tuned θ* is no worse": Claim(_DBNOPT, "no worse"),
    "4. BL is better": Claim(("bl",), "better"),
    REPRESENTATION: None,
    "Control: pretraining helps": Claim(("ffn",), "worse"),
    "Control: DBNOPT beats extra epochs": Claim(_DBNOPT, "better", LONGER),
}


def either(supported: bool, contradicted: bool) -> Verdict:
    return "supported" if supported else "contradicted" if contradicted else "undecided"


def of_all(verdicts: list[Verdict]) -> Verdict:
    """A claim about several methods needs them all, and falls with any one."""
    return verdicts[0] if len(set(verdicts)) == 1 else either(False, "contradicted" in verdicts)
