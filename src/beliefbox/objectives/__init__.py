"""Objectives. Each module has `loss(step: Step) -> Loss`, which the training loop descends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from beliefbox.core.masking import ColumnLayout
from beliefbox.graph.network import Dropout, Network
from beliefbox.graph.noise import Noise


@dataclass(frozen=True)
class Sampler:
    """How an RBM's own samples are drawn."""

    gibbs_steps: int = 1
    persistent: bool = False
    mean_field: bool = False


@dataclass(frozen=True)
class Step:
    """What an objective sees of one minibatch. Every batch has the same number of rows."""

    network: Network
    inputs: tf.Tensor  # (rows, inputs)
    #: Each row's part in a mean over the batch: 1/rows, or 0 for the last batch's padding.
    shares: tf.Tensor
    noise: Noise
    labels: tf.Tensor  # (rows,), or None in pretraining
    #: `shares` times the row weights.
    label_shares: tf.Tensor
    #: The batch for generative terms: `inputs`, or a draw that includes unlabelled rows.
    generative_inputs: tf.Tensor
    #: Hidden states of each RBM's persistent chains, under `rbm.<i>`: (rows, hidden units).
    chains: Mapping[str, tf.Tensor] = field(default_factory=dict)
    sampler: Sampler = Sampler()
    #: This epoch's value of the setting that the method names as its strength, such as ρ or μ.
    strength: tf.Tensor | float = 0.0
    dropout: Dropout | None = None
    #: The share of each label that is spread evenly over the classes.
    label_smoothing: tf.Tensor | None = None
    #: The method's own settings. A float is a tensor, with its value in this epoch.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: Where the columns lie and the mean share of them to hide, if the phase hides any.
    layout: ColumnLayout | None = None
    mask_rate: tf.Tensor | None = None
    #: In regression, the standard deviation over which a label is spread, in bins.
    label_spread: tf.Tensor | None = None


@dataclass(frozen=True)
class Loss:
    #: A scalar whose gradient is the objective's. Its value may mean nothing.
    surrogate: tf.Tensor
    #: Scalars to log, each a sum over the batch weighted by the shares.
    terms: Mapping[str, tf.Tensor] = field(default_factory=dict)
    #: The chains that moved.
    chains: Mapping[str, tf.Tensor] = field(default_factory=dict)
