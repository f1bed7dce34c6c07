"""How the learning rate, ρ and μ change as training goes on."""

import math

from beliefbox.core.settings import Schedule


def scheduled(highest: float, schedule: Schedule, epoch: int, epochs: int) -> float:
    """The value during `epoch`, counted from 0, of a phase of `epochs`."""
    epochs = max(epochs, 1)  # a phase may have none
    match schedule:
        case "constant":
            return highest
        case "linear":
            return highest * (1 - epoch / epochs)
        case "cosine":
            return highest * (1 + math.cos(math.pi * epoch / epochs)) / 2
        case "inverse":
            return highest / (1 + epoch)
        case "rising":
            return highest * (1 + epoch) / epochs
