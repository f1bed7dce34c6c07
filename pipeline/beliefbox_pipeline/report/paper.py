"""Test errors in per cent from Koo and Klabjan (arXiv:1804.09812), one run each."""

PAPER_TITLES = {
    "mnist-shallow": "shallow MNIST",
    "mnist-deep": "deep MNIST",
    "kdd-20": "20% of the full KDD file",
    "kdd-30": "30% of the full KDD file",
    "kdd-40": "40% of the full KDD file",
    "isolet": "ISOLET",
}
_ERRORS = {
    "dbn-ffn": (1.17, 1.14, 7.41, 7.19, 7.31, 3.12),
    "dbn-loss": (1.61, 1.64, 7.29, 7.30, 7.35, 4.09),
    "el-dbn": (1.35, 1.30, 8.35, 7.69, 7.69, 3.38),
    "el-dbnopt": (1.17, 1.13, 7.34, 7.18, 7.31, 3.44),
    "ffn-dbn": (1.17, 1.29, 7.53, 7.45, 7.56, 3.12),
    "ffn-dbnopt": (1.16, 1.09, 7.32, 7.14, 7.31, 3.12),
    "bl": (1.61, 1.72, 7.19, 7.21, 7.08, 3.96),
}


def paper_errors(column: str) -> dict[str, float]:
    index = list(PAPER_TITLES).index(column)
    return {method: errors[index] for method, errors in _ERRORS.items()}
