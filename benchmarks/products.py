"""The profile: how much of a compiled step is XLA's weight-sized matrix products alone."""

import time
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np

from beliefbox.core.data import Data
from beliefbox.core.settings import MethodSettings, PretrainSettings
from beliefbox.core.units import StackUnits
from beliefbox.training.advance import most_active_inputs
from beliefbox.training.phases import Setup, phases_of
from beliefbox.training.starts import initial_state
from beliefbox_pipeline.jobs.workers import lean_tensorflow, use_threads
from common import SHAPES, Shape, show, spread

STEPS = 300
tf = lean_tensorflow()


@tf.function(jit_compile=True, autograph=False)
def products(
    weights: tf.Tensor, inputs: tf.Tensor, rows: tf.Tensor, gibbs: bool, most_active: int | None
) -> tf.Tensor:
    """A step with its batch, its products and its update, and no sigmoid, sample, bias or head."""
    from beliefbox.graph.arithmetic import times_weights

    def step(index: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        visible = tf.gather(inputs, rows[index])
        hidden = times_weights(visible, weights, most_active)
        if gibbs:
            again = visible * tf.matmul(hidden, weights, transpose_b=True)  # as sparse as a sample
            visible = tf.concat([visible, again], 0)
            hidden = tf.concat([hidden, times_weights(again, weights, most_active)], 0)
        with tf.GradientTape() as tape:
            tape.watch(weights)
            total = times_weights(visible, weights, most_active)
        return index + 1, weights - 1e-9 * tape.gradient(total, weights, hidden)

    return tf.while_loop(lambda index, _: index < STEPS, step, (0, weights))[1]


def shares(shape: Shape) -> list[str]:
    from beliefbox.training.advance import advance

    inputs, labels = shape.arrays(STEPS * shape.batch)
    data = Data(inputs, labels, inputs[:1], labels[:1])
    setup = Setup((shape.units,), shape.classes, StackUnits(), 0, xla=True)
    rows = np.random.default_rng(0).permutation(len(inputs)).reshape(STEPS, -1).astype(np.int32)
    cells = []
    for method, kind in (("pretrained", PretrainSettings), ("ffn", MethodSettings)):
        (phase,) = phases_of(setup, method, kind(batch_size=shape.batch, learning_rate=0.05))
        state = replace(initial_state(phase, data, {}), best_rank=(0.0,))
        arguments = (
            state.parameters["rbm.0.weights"],
            tf.constant(inputs),
            rows,
            method == "pretrained",
            most_active_inputs(phase, inputs, shape.batch),
        )
        calls = {
            "products": partial(products, *arguments),
            "all": partial(advance, phase, state, data, 1),
        }
        seconds = defaultdict(list)
        for _ in range(6):
            for name, call in calls.items():
                began = time.perf_counter()
                call()
                seconds[name].append(time.perf_counter() - began)
        cells.append(spread(list(np.divide(seconds["products"], seconds["all"])[1:]), ".0%"))
    return cells


if __name__ == "__main__":
    use_threads(1)
    tf.get_logger().setLevel("ERROR")
    columns = [["Pretraining", "Fine-tuning"], *map(shares, SHAPES)]
    headings = ["Products' share of a step", *(shape.name for shape in SHAPES)]
    show(headings, [list(row) for row in zip(*columns, strict=True)])
