"""Nobody's rare text is stored, drawn or filled in."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beliefbox import DBNClassifier, DBNImputer, DBNTransformer
from beliefbox.inputs.columns import fit_categories, without_rare_values
from beliefbox.inputs.schema import Schema

RANDOM = np.random.default_rng(0)
QUICK = {"networks": 1, "epochs": 3, "xla": False, "random_state": 0}
WORDS = st.sampled_from(["ash", "elm", "oak", "fir", "yew", "write to a@example.org"])


@given(st.lists(st.tuples(WORDS, st.integers(0, 4)), min_size=1, max_size=30), st.booleans())
def test_a_name_needs_three_rows_or_groups_and_no_address(rows, has_groups):
    cells, groups = pd.Series([word for word, _ in rows]), np.array([group for _, group in rows])
    owners = Counter(word for word, _ in (set(rows) if has_groups else rows))
    named = {word for word, count in owners.items() if count >= 3 and "@" not in word}
    column = fit_categories(cells, groups if has_groups else None, one_hot=True)
    assert set(column.categories) - {""} == named
    others = (~cells.isin(named)).to_numpy()
    assert column.pooled_share == pytest.approx(others.mean() if others.sum() >= 3 else 0)
    if column.pooled_share:
        assert column.encode(cells)[:, -1].tolist() == others.tolist()

    table = cells.to_frame("tree")
    stored = without_rare_values(table, table, groups if has_groups else None)["tree"]
    assert set(stored) - {"(rare)"} == named
    assert (column.encode(stored) == column.encode(cells)).all()


def test_an_unseen_value_joins_the_pool_and_a_missing_one_does_not():
    column = fit_categories(pd.Series(["ash"] * 5 + ["a", "b", "c"]), None, one_hot=False)
    assert column.encode(pd.Series(["ash", "new", "", None]))[:, 0].tolist() == [0.5, 1, 0, 0]


def remarks():
    remark = RANDOM.choice(["routine", "follow-up"], 120).astype(object)
    remark[:10] = [f"secret {number}" for number in range(10)]
    remark[10:15] = "secret@example.org"
    remark[20:24] = "secret of one patient"
    note = [f"secret note {number // 2}" if number < 18 else None for number in range(120)]
    table = {"remark": remark, "note": note, "x": RANDOM.normal(size=120)}
    return pd.DataFrame(table | {"patient": [f"P{number // 4:03}" for number in range(120)]})


@pytest.mark.filterwarnings("ignore")
def test_no_estimator_stores_draws_or_fills_rare_text(tmp_path):
    table = remarks()
    imputer = DBNImputer((8,), **QUICK).fit(table)
    classifier = DBNClassifier((8,), **QUICK).fit(table, table["x"] > 0)
    for estimator in (imputer, classifier, DBNTransformer((4,), pretrain_epochs=1).fit(table)):
        estimator.save(tmp_path / "model")
        content = (tmp_path / "model").read_bytes()
        assert b"routine" in content and b"secret" not in content and b"P001" not in content
    drawn = imputer.model_.sample(500, random_state=0)
    filled = imputer.transform(table.assign(remark=None, note=None))
    for rows in (drawn, filled):
        assert set(rows["remark"]) <= {"routine", "follow-up"} and rows["note"].isna().all()


def test_only_columns_that_plainly_name_rows_or_people_are_left_out():
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    towns = ["".join(RANDOM.choice(letters, 6)) for _ in range(200)]
    table = pd.DataFrame(
        {
            "town": np.repeat(towns, 5),
            "area": RANDOM.integers(1, 15, 1000).cumsum(),
            "remark": ["ask a@example.org", *RANDOM.choice(["routine", "urgent"], 999)],
            "counter": np.arange(1000),
            "code": [f"P{number // 5:04}" for number in range(1000)],
            "surname": np.repeat(towns, 5),
            "contact": [f"c{number % 7}@example.org" for number in range(1000)],
        }
    )
    assert list(Schema.infer(table).left_out) == ["counter", "code", "surname", "contact"]
