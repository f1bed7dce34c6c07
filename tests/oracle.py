"""Exact answers for RBMs small enough to enumerate. NumPy alone, and none of the product's code."""

import itertools

import numpy as np


def states(units):
    return np.array(list(itertools.product([0.0, 1.0], repeat=units)))


def joint(w, b, c):
    """exp(−E(v, h)) for every v (rows) and h (columns)."""
    v, h = states(len(b)), states(len(c))
    return np.exp((v @ b)[:, None] + (h @ c)[None, :] + v @ w @ h.T)


def marginal(w, b, c):
    table = joint(w, b, c)
    return table.sum(axis=1) / table.sum()


def index_of(rows):
    return (rows @ 2 ** np.arange(rows.shape[1])[::-1]).astype(int)


def nll(w, b, c, rows):
    return -np.log(marginal(w, b, c)[index_of(rows)]).mean()


def nll_gradient(w, b, c, rows):
    """The model's moments minus the data's, flattened as w, b, c."""
    v, h, table = states(len(b)), states(len(c)), joint(w, b, c)
    counts = np.bincount(index_of(rows), minlength=len(v)) / len(rows)
    gap = table / table.sum() - counts[:, None] * table / table.sum(axis=1, keepdims=True)
    return flat([v.T @ gap @ h, gap.sum(axis=1) @ v, gap.sum(axis=0) @ h])


def gaussian_mixture(w, b, c):
    """A Gaussian RBM is a mixture with one unit normal for each h. Returns masses and means."""
    h = states(len(c))
    means = b + h @ w.T
    masses = np.exp(h @ c + ((means**2).sum(1) - b @ b) / 2) * (2 * np.pi) ** (len(b) / 2)
    return masses, means


def gaussian_nll(w, b, c, rows):
    masses, means = gaussian_mixture(w, b, c)
    normals = np.exp(-((rows[:, None] - means) ** 2).sum(axis=2) / 2) / (2 * np.pi) ** (len(b) / 2)
    return -np.log(normals @ masses / masses.sum()).mean()


def expected_loss(w, c, head, bias, rows, labels):
    p = 1 / (1 + np.exp(-(rows @ w + c)))
    h = states(len(c))
    probability = np.exp(np.log(p) @ h.T + np.log(1 - p) @ (1 - h).T)
    scores = h @ head + bias
    losses = np.log(np.exp(scores).sum(axis=1))[None, :] - scores[:, labels].T
    return (probability * losses).sum(axis=1).mean()


def finite_differences(function, arrays, step=1e-5):
    slopes = []
    for which, array in enumerate(arrays):
        for position in np.ndindex(array.shape):
            ends = []
            for sign in (1, -1):
                moved = [each.copy() for each in arrays]
                moved[which][position] += sign * step
                ends.append(function(*moved))
            slopes.append((ends[0] - ends[1]) / (2 * step))
    return np.array(slopes)


def flat(arrays):
    return np.concatenate([np.ravel(each) for each in arrays])


def relative_error(found, exact):
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def random_rbm(seed, visible=5, hidden=3, scale=1.0):
    random = np.random.default_rng(seed)
    return [random.normal(0, scale, shape) for shape in ((visible, hidden), visible, hidden)]


def noisy_patterns(seed, rows, units):
    """Binary rows around two prototypes."""
    random = np.random.default_rng(seed)
    prototypes = np.array([np.arange(units) < units / 2, np.arange(units) >= units / 2])
    flips = random.random((rows, units)) < 0.1
    return (prototypes[random.integers(2, size=rows)] ^ flips).astype(float)
