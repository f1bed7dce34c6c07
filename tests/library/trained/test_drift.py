"""Drift names what was changed, and nothing in rows that are like the training rows."""

import numpy as np
import pandas as pd
import pytest

from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.trained.drift import Drift, drift_profile


def drawn(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "heat": random.normal(20, 2, rows),
            "debt": random.lognormal(size=rows) * (random.random(rows) < 0.05),
            "flag": random.random(rows) < 0.95,
            "price": random.choice([0.1, 0.7, np.nan], rows),
            "mode": random.choice(["run", "idle", None], rows, p=[0.7, 0.2, 0.1]),
            "shop": [f"shop {each}" for each in random.integers(0, 40, rows)],
            "town": [f"town {each}" for each in random.integers(0, 400, rows)],
            "street": [f"street {each}" for each in random.zipf(1.6, rows)],
        }
    )


TRAINING, NEW = drawn(1200, 0), drawn(1000, 1)
FITTED = fit_preprocessing(TRAINING, Encoding())
PROFILE = drift_profile(TRAINING, FITTED)


def shifts(table, profile=PROFILE):
    return Drift(FITTED, profile, len(TRAINING)).add(table).shifts()


@pytest.mark.parametrize("profile", [PROFILE, {}])
def test_rows_like_the_training_rows_have_none(profile):
    sizes = [1, 3, *[10, 30, 100, 300] * 5, 20_000]
    assert not any(shifts(drawn(rows, seed), profile) for seed, rows in enumerate(sizes, 2))


@pytest.mark.parametrize(
    ("column", "values", "event", "share", "before", "needs_shares"),
    [
        ("heat", NEW["heat"] + 2, "above 2", 0.69, 0.3, False),
        ("heat", NEW["heat"][::2], "missing", 0.5, 0, False),
        ("heat", NEW["heat"].clip(lower=19.9), "above 19.", 1, 0.6, True),
        ("debt", NEW["debt"] + (NEW.index < 300), "above 0", 0.33, 0.05, True),
        ("flag", NEW.index < 600, "below 1", 0.4, 0.05, True),
        ("price", NEW["price"].fillna(pd.Series([0.1, 0.7] * 500)), "filled", 1, 0.67, True),
        ("mode", NEW["mode"].replace("idle", "off"), "a new category", 0.22, 0, False),
        ("mode", ["idle", "run"] * 500, "'idle'", 0.5, 0.22, True),
        ("shop", [f"shop {each % 20}" for each in NEW.index], "or 17 more", 1, 0.5, True),
    ],
)
def test_a_change_is_named_with_its_size(column, values, event, share, before, needs_shares):
    table = NEW.assign(**{column: values})
    (found,) = shifts(table)
    assert found.column == column and event in found.event
    assert (found.share, found.training_share) == pytest.approx((share, before), abs=0.1)
    assert [each.column for each in shifts(table, {})] == [column] * (not needs_shares)


def test_pieces_give_the_same_as_the_whole_with_the_furthest_first():
    table = NEW.assign(heat=NEW["heat"] + 1, flag=False)
    pieces = Drift(FITTED, PROFILE, None).add(table[:7]).add(table[7:]).shifts()
    assert pieces == shifts(table) and [each.column for each in pieces] == ["flag", "heat"]


def test_later_dates_and_a_column_that_was_constant_have_none():
    table = pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=600), "heat": NEW["heat"][:600]}
    )
    training, later = table[:300].assign(site=1.0), table[300:].assign(site=2.0)
    fitted = fit_preprocessing(training, Encoding())
    drift = Drift(fitted, drift_profile(training, fitted), 300)
    assert [each.column for each in drift.add(later.assign(heat=99.0)).shifts()] == ["heat"]
