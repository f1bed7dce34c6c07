"""scikit-learn's 1,797 images of 8×8 pixels (Alpaydin and Kaynak, UCI)."""

from pathlib import Path

import pandas as pd
from sklearn.datasets import load_digits

from beliefbox.study.rows import Dataset, Rows


def read(folder: Path, source: str) -> Dataset:
    table, labels = load_digits(return_X_y=True, as_frame=True)
    return Dataset(Rows(table, pd.Categorical(labels.astype(str))))
