import pickle

import numpy as np
import pandas as pd
import pytest

from beliefbox.core.settings import Encoding
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.spelling import match_spellings
from studies import FIXTURES


def test_a_respelling_is_matched_unless_it_could_be_two_names():
    known = ["A", "007", "1.5", "", "\u00e9", "ab", "AB"]
    found = ["a ", "7.0", "1,50", "NA", "e\u0301", "AB ", "Ab", "new"]
    assert match_spellings(found, known) == ["A", "007", "1.5", "", "\u00e9", "AB", None, None]


def test_training_merges_only_spellings_that_never_mean_two_things():
    table = pd.DataFrame({"t": ["TRUE", "True", "415", "415.0", "A", "A ", "a"] * 3})
    assert fit_preprocessing(table, Encoding()).columns[0].categories == ["415", "A", "TRUE", "a"]


def test_a_released_estimator_matches_respelt_categories_and_names_unseen_ones():
    estimator = pickle.loads((FIXTURES / "classifier.pickle").read_bytes())
    assert estimator.model_.preprocessing.reading is None
    table = pd.read_csv(FIXTURES / "rows.csv")[list(estimator.feature_names_in_)]
    respelt = table.assign(mode=table["mode"].str.upper() + " ")
    np.testing.assert_array_equal(estimator.predict_proba(respelt), estimator.predict_proba(table))
    with pytest.warns(UserWarning, match="'mode': 90 rows hold a category that training never"):
        estimator.predict(table.assign(mode="new"))
