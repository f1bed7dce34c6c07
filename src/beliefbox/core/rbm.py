"""The restricted Boltzmann machine, with weights W, visible bias b and hidden bias c.

`visible` is (rows, inputs) and `hidden` is (rows, hidden units), in NumPy or in TensorFlow.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from beliefbox.core.arithmetic import (
    Randomness,
    Values,
    exp,
    row_sums,
    times_transpose,
    times_weights,
)
from beliefbox.core.units import BINARY, StackUnits, Units


@dataclass(frozen=True)
class RBM:
    weights: Values
    visible_bias: Values
    hidden_bias: Values
    visible_units: Units = BINARY
    hidden_units: Units = BINARY
    #: −log σ of each Gaussian input, if the variance is learned. The RBM then models v/σ.
    log_scale: Values = None
    #: A batch seldom has more inputs than this that are not all 0. Knowing that only saves time.
    most_active: int | None = None


def rbm_tensors(parameters: Mapping[str, Values]) -> dict[str, Values]:
    """Without those of any head."""
    return {name: values for name, values in parameters.items() if name.startswith("rbm.")}


def stack_of(parameters: Mapping[str, Values], units: StackUnits) -> dict[int, RBM]:
    """The RBMs among named tensors, by layer, lowest first."""
    layers = sorted({int(name.split(".")[1]) for name in rbm_tensors(parameters)})
    return {
        layer: RBM(
            parameters[f"rbm.{layer}.weights"],
            parameters[f"rbm.{layer}.visible_bias"],
            parameters[f"rbm.{layer}.hidden_bias"],
            units.below(layer),
            units.hidden,
            parameters.get(f"rbm.{layer}.log_scale"),
        )
        for layer in layers
    }


def scaled(rbm: RBM, visible: Values) -> Values:
    """v/σ."""
    return visible if rbm.log_scale is None else visible * exp(_log_scale(rbm))


def unscaled(rbm: RBM, visible: Values) -> Values:
    return visible if rbm.log_scale is None else visible * exp(-_log_scale(rbm))


def log_jacobian(rbm: RBM) -> Values:
    """−Σ log σ, by which the density of v is greater than that of v/σ."""
    return 0.0 if rbm.log_scale is None else row_sums(_log_scale(rbm)[None])


def of_scaled(rbm: RBM) -> RBM:
    """The same RBM, as a model of v/σ."""
    return replace(rbm, log_scale=None)


def input_weights(rbm: RBM) -> Values:
    """W with 1/σ folded in, as a plain dense layer has it."""
    return scaled(rbm, rbm.weights.T).T


def with_centred_biases(rbm: RBM, change: Values, visible: Values, hidden: Values) -> RBM:
    """With biases that make up for a `change` of the weights, where the units have these means."""
    return replace(
        rbm,
        visible_bias=rbm.visible_bias - times_transpose(hidden[None], change)[0],
        hidden_bias=rbm.hidden_bias - (visible[None] @ change)[0],
    )


def _log_scale(rbm: RBM) -> Values:
    return rbm.log_scale * rbm.visible_units.continuous


def _visible_energy(rbm: RBM, visible: Values) -> Values:
    energies = rbm.visible_units.energy(scaled(rbm, visible), rbm.visible_bias)
    return energies if rbm.log_scale is None else energies - log_jacobian(rbm)


def hidden_input(rbm: RBM, visible: Values) -> Values:
    """vW + c."""
    return times_weights(scaled(rbm, visible), rbm.weights, rbm.most_active) + rbm.hidden_bias


def visible_input(rbm: RBM, hidden: Values) -> Values:
    """hWᵀ + b."""
    return times_transpose(hidden, rbm.weights) + rbm.visible_bias


def hidden_means(rbm: RBM, visible: Values) -> Values:
    """E[h | v], which for binary units is p(h = 1 | v) = σ(vW + c)."""
    return rbm.hidden_units.mean(hidden_input(rbm, visible))


def visible_means(rbm: RBM, hidden: Values) -> Values:
    """E[v | h] = σ(hWᵀ + b), or hWᵀ + b for Gaussian units."""
    return unscaled(rbm, rbm.visible_units.mean(visible_input(rbm, hidden)))


def sample_hidden(rbm: RBM, visible: Values, noise: Randomness) -> Values:
    return rbm.hidden_units.sample(hidden_input(rbm, visible), noise)


def sample_visible(rbm: RBM, hidden: Values, noise: Randomness) -> Values:
    return unscaled(rbm, rbm.visible_units.sample(visible_input(rbm, hidden), noise))


def run_chain(rbm: RBM, hidden: Values, steps: int, noise: Randomness) -> Values:
    """The hidden states after so many Gibbs steps, h → v → h."""
    for step in range(steps):
        visible = sample_visible(rbm, hidden, noise.fork(2 * step))
        hidden = sample_hidden(rbm, visible, noise.fork(2 * step + 1))
    return hidden


def downward(rbms: Sequence[RBM], hidden: Values) -> Values:
    """The inputs' means, passed down from the top hidden layer."""
    for rbm in reversed(rbms):
        hidden = visible_means(rbm, hidden)
    return hidden


def upward(rbms: Iterable[RBM], visible: Values) -> list[Values]:
    """The forward pass: the input, then each hidden layer's means."""
    layers = [visible]
    for rbm in rbms:
        layers.append(hidden_means(rbm, layers[-1]))
    return layers


def energy(rbm: RBM, visible: Values, hidden: Values) -> Values:
    """E(v, h) = −b·v − h·(vW + c), a value a row. Gaussian units have ½‖v − b‖² for −b·v."""
    return _visible_energy(rbm, visible) - row_sums(hidden * hidden_input(rbm, visible))


def free_energy(rbm: RBM, visible: Values, total: Values = None) -> Values:
    """F(v) = −b·v − Σ softplus(vW + c), a value a row. `total` is vW + c, if already known."""
    total = hidden_input(rbm, visible) if total is None else total
    return _visible_energy(rbm, visible) - rbm.hidden_units.log_mass(total)
