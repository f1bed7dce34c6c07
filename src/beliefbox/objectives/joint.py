"""DBN+loss: L + ρ·NLL of the first RBM."""

from beliefbox.objectives import Loss, Step, cross_entropy
from beliefbox.objectives.contrastive import contrastive_divergence


def loss(step: Step) -> Loss:
    supervised = cross_entropy.loss(step)
    generative = contrastive_divergence(step, 0, step.generative_inputs)
    surrogate = supervised.surrogate + step.strength * generative.surrogate
    return Loss(surrogate, supervised.terms, generative.chains)
