"""What Beliefbox is timed against. Each function trains for `epochs`, in float32."""

import warnings
from typing import Any

from common import RATE, Shape


def sklearn_pretraining(shape: Shape, inputs: Any, labels: Any, epochs: int) -> None:
    from sklearn.neural_network import BernoulliRBM

    BernoulliRBM(shape.units, learning_rate=RATE, batch_size=shape.batch, n_iter=epochs).fit(inputs)


def sklearn_fine_tuning(shape: Shape, inputs: Any, labels: Any, epochs: int) -> None:
    from sklearn.neural_network import MLPClassifier

    plain = {"solver": "sgd", "momentum": 0, "alpha": 0, "learning_rate_init": RATE}
    length = {"max_iter": epochs, "n_iter_no_change": epochs, "batch_size": shape.batch}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it has not converged
        MLPClassifier((shape.units,), "logistic", **plain, **length).fit(inputs, labels)


def torch_pretraining(shape: Shape, inputs: Any, labels: Any, epochs: int) -> None:
    """CD-1 with sampled reconstructions, as Beliefbox does by default."""
    import torch

    inputs, rate = torch.from_numpy(inputs), RATE / shape.batch
    weights = torch.randn(shape.inputs, shape.units) * 0.01
    visible_bias, hidden_bias = torch.zeros(shape.inputs), torch.zeros(shape.units)
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).split(shape.batch):
            visible = inputs.index_select(0, rows)
            hidden = torch.addmm(hidden_bias, visible, weights).sigmoid_()
            states = torch.rand_like(hidden).lt_(hidden)
            means = torch.addmm(visible_bias, states, weights.T).sigmoid_()
            model_visible = torch.rand_like(means).lt_(means)
            model_hidden = torch.addmm(hidden_bias, model_visible, weights).sigmoid_()
            weights.addmm_(visible.T, hidden, alpha=rate)
            weights.addmm_(model_visible.T, model_hidden, alpha=-rate)
            visible_bias.add_(visible.sub_(model_visible).sum(0), alpha=rate)
            hidden_bias.add_(hidden.sub_(model_hidden).sum(0), alpha=rate)


def torch_fine_tuning(shape: Shape, inputs: Any, labels: Any, epochs: int) -> None:
    import torch

    inputs, rate = torch.from_numpy(inputs), -RATE / shape.batch
    truth = torch.eye(shape.classes)[torch.from_numpy(labels).long()]
    weights, hidden_bias = torch.randn(shape.inputs, shape.units) * 0.01, torch.zeros(shape.units)
    head, head_bias = torch.randn(shape.units, shape.classes) * 0.01, torch.zeros(shape.classes)
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).split(shape.batch):
            visible = inputs.index_select(0, rows)
            hidden = torch.addmm(hidden_bias, visible, weights).sigmoid_()
            slope = (
                torch.addmm(head_bias, hidden, head).softmax(1).sub_(truth.index_select(0, rows))
            )
            back = (slope @ head.T).mul_(hidden).mul_(1 - hidden)
            head.addmm_(hidden.T, slope, alpha=rate)
            head_bias.add_(slope.sum(0), alpha=rate)
            weights.addmm_(visible.T, back, alpha=rate)
            hidden_bias.add_(back.sum(0), alpha=rate)


PEERS = {
    "scikit-learn": {"pretrained": sklearn_pretraining, "dbn-ffn": sklearn_fine_tuning},
    "PyTorch": {"pretrained": torch_pretraining, "dbn-ffn": torch_fine_tuning},
}


def limit_threads(library: str, threads: int) -> None:
    from threadpoolctl import threadpool_limits

    if library == "PyTorch":
        import torch

        torch.set_num_threads(threads)
    else:
        import sklearn.neural_network  # noqa: F401  loads the libraries that are to be limited

        threadpool_limits(threads)
