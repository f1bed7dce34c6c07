"""The density against SciPy's Gaussian, and the charge against its definition."""

import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import multivariate_normal

from beliefbox.trained.novelty import PrincipalAxes, UsualClass


def rows(count, seed):
    mixing = np.random.default_rng(0).normal(size=(5, 5))
    return (np.random.default_rng(seed).normal(size=(count, 5)) @ mixing).astype(np.float32)


def test_with_every_axis_strangeness_is_a_gaussians_negative_log_density():
    seen, new = rows(3000, 1) + rows(3000, 2)[:, ::-1], 3 * rows(20, 3)
    exact = -multivariate_normal(seen.mean(axis=0), np.cov(seen.T, bias=True)).logpdf(new)
    found = PrincipalAxes.fit(seen).anomaly_scores(new)
    np.testing.assert_allclose(found - found[0], exact - exact[0], atol=1e-3)


@pytest.mark.parametrize("share", [0.9, 0.99])
def test_only_strange_rows_lose_the_class_and_the_others_keep_their_odds(share):
    inputs, labels = np.concatenate([rows(2000, 1) + 50, rows(4000, 2)]), np.arange(6000) >= 2000
    usual = UsualClass.fit(inputs[labels == 1], 1, 3, share)
    new = np.concatenate([rows(5000, 3), inputs[:10]])
    before = log_softmax(np.random.default_rng(4).normal(size=(len(new), 3)), axis=1)
    after = UsualClass.among(usual.tensors).applied(before, new)

    charges = (before[:, 1] - before[:, 0]) - (after[:, 1] - after[:, 0])
    assert (charges[:5000] < 1e-9).mean() == pytest.approx(share, abs=(1 - share) / 2)
    excess = usual.density.anomaly_scores(new[5000:]) - usual.limit
    np.testing.assert_allclose(charges[5000:], excess, rtol=1e-5)
    np.testing.assert_allclose(after[:, 2] - after[:, 0], before[:, 2] - before[:, 0], atol=1e-9)
    np.testing.assert_allclose(np.exp(after).sum(axis=1), 1)
