"""Whether probabilities come true as often as they say, from the smallest to the largest."""

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from beliefbox.core.data import Array
from beliefbox.statistics.paired import CONFIDENCE

# Narrow at both ends, where thresholds are set.
_EDGES = (0, 0.01, 0.1, 0.5, 0.9, 0.99, 1)


def calibration_bands(stated: Array, happened: Array, groups: Array) -> list[dict[str, float]]:
    """From (rows, classes) arrays. The intervals of the observed shares hold together."""
    bands = np.digitize(stated, _EDGES[1:-1])
    used, found = np.unique(bands), []
    tail = (1 - CONFIDENCE) / 2 / len(used)
    for band in used:
        inside = bands == band
        cases, hits = inside.sum(axis=1), (inside & happened).sum(axis=1)
        low, high = _interval(cases[cases > 0], hits[cases > 0], groups[cases > 0], tail)
        found.append(
            {
                "from": _EDGES[band],
                "to": _EDGES[band + 1],
                "cases": int(cases.sum()),
                "stated": float(stated[inside].mean(dtype=np.float64)),
                "observed": float(hits.sum() / cases.sum()),
                "low": low,
                "high": high,
            }
        )
    return found


def _interval(cases: Array, hits: Array, groups: Array, tail: float) -> tuple[float, float]:
    """Clopper and Pearson's, on as many independent cases as the groups are worth."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    share, count = hits.sum() / cases.sum(), float(cases.sum())
    if 0 < share < 1 and len(sizes) > 1:
        residuals = np.bincount(groups, hits - share * cases)
        # A few groups give only a rough variance.
        roughness = (stdtrit(len(sizes) - 1, tail) / ndtri(tail)) ** 2 if sizes.max() > 1 else 1
        count /= max(roughness * (residuals @ residuals) / (count * share * (1 - share)), 1)
    else:  # nothing shows how alike a group's rows are, so they count as copies
        count /= (sizes @ sizes) / sizes.sum()
    right, wrong = share * count, (1 - share) * count
    low = betaincinv(right, wrong + 1, tail) if right else 0
    return float(low), float(betaincinv(right + 1, wrong, 1 - tail) if wrong else 1)
