"""Which method to hand over. The test rows have no say, and neither has noise."""

import numpy as np

from beliefbox.core.metrics import rank
from beliefbox.statistics.paired import paired_difference
from beliefbox_pipeline.evaluation.entrants import Entrant
from beliefbox_pipeline.study.params import Experiment


def pick(methods: dict[str, Entrant], experiment: Experiment) -> str:
    """The reference, unless others clearly beat it on validation rows. Then their best."""
    usual = experiment.reference
    if experiment.data.refit:  # the validation rows were trained on
        return usual
    reference = [each.validation for each in methods[usual].seeds.values()]
    # Seeds that share their rows are repeats on them. Other seeds' rows are more rows.
    rows = 1 if experiment.data.validation_per_seed else len(reference)
    groups = np.concatenate([each.groups for each in reference]).reshape(rows, -1)[0]
    by_fold = [each.folds for each in reference if each.folds is not None]
    folds = np.concatenate(by_fold).reshape(rows, -1)[0] if by_fold else None

    def losses(method: str) -> np.ndarray:
        seeds = methods[method].seeds.values()
        return np.concatenate([each.validation.losses for each in seeds]).reshape(rows, -1)

    rivals = [method for method in methods if method != usual]
    better = [
        method
        for method in rivals
        if paired_difference(losses(method), losses(usual), groups, len(rivals), folds).verdict
        == "better"
    ]
    return min(better or [usual], key=lambda key: rank(methods[key].means, experiment.metric))
