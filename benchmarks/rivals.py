"""The models that ours are set against on tables. Each takes a data frame with missing values."""

from importlib.util import find_spec
from typing import Any

import pandas as pd
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

FOREST = "forest"
#: These run if their packages are installed.
OPTIONAL = [
    name for name, of in {"CatBoost": "catboost", "RealMLP": "pytabkit"}.items() if find_spec(of)
]


def encoded(*steps: Any) -> Any:
    """One-hot categories, and medians for missing numbers."""
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")),
        remainder=SimpleImputer(strategy="median"),
    )
    return make_pipeline(columns, *steps)


def classifier(name: str, X: pd.DataFrame) -> Any:
    if name == "CatBoost":
        from catboost import CatBoostClassifier

        text = tuple(X.select_dtypes("category"))
        quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
        own = CatBoostClassifier(300, cat_features=text, random_seed=0, **quiet)
        return make_pipeline(FunctionTransformer(_with_text), own)
    if name == "RealMLP":
        from pytabkit import RealMLP_TD_Classifier

        return encoded(RealMLP_TD_Classifier(random_state=0, n_threads=1))
    return {
        FOREST: encoded(ensemble.RandomForestClassifier(random_state=0)),
        "boosting": make_pipeline(
            FunctionTransformer(_with_few_categories),
            ensemble.HistGradientBoostingClassifier(random_state=0),
        ),
        "logistic": encoded(StandardScaler(), linear_model.LogisticRegression(max_iter=1000)),
    }[name]


def regressor(name: str) -> Any:
    return {
        FOREST: encoded(ensemble.RandomForestRegressor(random_state=0)),
        "boosting": encoded(ensemble.HistGradientBoostingRegressor(random_state=0)),
        "linear": encoded(StandardScaler(), linear_model.RidgeCV([0.1, 1, 10, 100, 1000])),
    }[name]


def _with_few_categories(X: pd.DataFrame) -> pd.DataFrame:
    """Boosting takes at most 255 in a column, so it gets more as their codes."""
    many = [name for name in X.select_dtypes("category") if len(X[name].cat.categories) > 255]
    return X.assign(**{name: X[name].cat.codes for name in many})


def _with_text(X: pd.DataFrame) -> pd.DataFrame:
    return X.assign(**{k: X[k].astype("str").fillna("") for k in X.select_dtypes("category")})
