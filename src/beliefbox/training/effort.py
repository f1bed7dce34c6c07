"""How much work a phase is, before it runs."""

from itertools import pairwise

from beliefbox.training.phases import Phase

# XLA takes about a second to compile, which a study of phases shorter than both never wins back.
_XLA_STEPS = 1_500
_XLA_MULTIPLICATIONS = 10**10
# Adam's step is many small operations, which XLA fuses.
_XLA_STEPS_OF_ADAM = 300

_SECONDS_A_STEP = 5e-5
_MULTIPLICATIONS_A_SECOND = 1.5e10
# In steps of plain fine-tuning.
_MASKED_COST = 1.5
_STEP_COSTS = {"contrastive": 2.3, "expected": 1.3, "joint": 3.0, "bilevel": 3.5}


def wants_xla(phase: Phase, rows: int, inputs: int) -> bool:
    if phase.setup.xla is not None:
        return phase.setup.xla
    visits = phase.settings.epochs * phase.rows_per_epoch(rows)
    multiplications = visits * inputs * max(phase.setup.layers)
    least = _XLA_STEPS_OF_ADAM if phase.settings.optimiser == "adam" else _XLA_STEPS
    many_steps = visits >= least * phase.settings.batch_size
    return many_steps or multiplications >= _XLA_MULTIPLICATIONS


def seconds_an_epoch(phase: Phase, rows: int, inputs: int) -> float:
    """A rough guess, good for ordering jobs. The time left is scaled by what they really take."""
    sizes = [below * above for below, above in pairwise((inputs, *phase.setup.layers))]
    weights, visits = (
        sum(sizes[layer] for layer in phase.trained_layers),
        phase.rows_per_epoch(rows),
    )
    steps = visits / phase.batch_size(rows)
    plain = steps * _SECONDS_A_STEP + 2 * visits * weights / _MULTIPLICATIONS_A_SECOND
    cost = _STEP_COSTS.get(str(phase.method.objective), 1.0)
    return plain * (cost + _MASKED_COST * phase.predicts_columns)
