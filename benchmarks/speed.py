"""Steady-state training beside its peers. Usage: speed.py [THREADS [REPEATS]]

Beliefbox is timed as a stage runs it: a worker process, monitoring, checkpoints and MLflow. A stage
uploads to MLflow while other jobs train. Here it is waited for, so that its cost counts.
"""

import statistics
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from beliefbox.study import jobs
from beliefbox.study.entries import Repeat
from beliefbox.training.starts import initial_state
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.jobs.runner import JobRunner, Position
from beliefbox_pipeline.jobs.trainer import Trainer
from beliefbox_pipeline.jobs.workers import Outcome, Step, lean_tensorflow, use_threads
from beliefbox_pipeline.stored.split_files import read_splits
from beliefbox_pipeline.workspace.params_file import read_experiment
from common import SHAPES, Shape, experiment, hardware, new_workspace, show, spread, write_split
from peers import PEERS, limit_threads

METHODS = ["pretrained", "dbn-ffn", "ffn-dbn", "el-dbn", "bl"]
EPOCHS = 100
# Weight-sized matrix products in one step.
PRODUCTS = {"pretrained": 5, "dbn-ffn": 2}


def peak_flops(threads: int) -> float:
    """The best that NumPy, TensorFlow or XLA does on square matrices of several sizes."""
    tf = lean_tensorflow()
    use_threads(threads)
    rates = []
    for size in (500, 1000, 2000):
        matrix = np.ones((size, size), np.float32)
        tensor, compiled = tf.constant(matrix), tf.function(tf.matmul, jit_compile=True)
        for multiply, operand in ((np.matmul, matrix), (tf.matmul, tensor), (compiled, tensor)):
            seconds = min(timeit.repeat(partial(multiply, operand, operand), number=1, repeat=8))
            rates.append(2 * size**3 / seconds)
    return max(rates)


def time_shape(shape: Shape, folder: Path, threads: int, repeats: int) -> dict[str, list[float]]:
    """Seconds an epoch by contender, a value a repeat. The first holds the compile time."""
    settings = experiment(shape, EPOCHS, METHODS[1:], threads=threads)
    workspace = new_workspace(folder, {"timed": settings})
    write_split(workspace, "timed", shape, shape.validation_rows)
    write_split(workspace, "bare", shape, validation_rows=1)
    timed = read_experiment(workspace.params, "timed")
    split, bare = (read_splits(workspace, name, timed)[Repeat(0)] for name in ("timed", "bare"))
    times = defaultdict(list)

    with Trainer(workspace, threads) as trainer:

        def advance(*step: object) -> Outcome:
            return trainer.workers.submit(Step(*step)).result()

        def tracked(method: str, key: str) -> Callable[[], int]:
            # From random weights, since speed does not depend on the start.
            entry = replace(timed.entry(method), name="bl", start=None)
            if key != "whole":  # so long that the repeats never reach its end
                longer = entry.settings.model_copy(update={"epochs": 100 * EPOCHS})
                entry = replace(entry, settings=longer)
            job = Job(workspace, "timed", timed, entry, Repeat(0), split)
            record, epochs = job.training_record().model_copy(update={"key": key}), [0]
            pause = timed.checkpoint_every
            runner = JobRunner(key, key, split, job.phases, {}, folder / key, pause)

            def watch(position: Position) -> None:
                so_far = job.with_history(record, position)
                trainer.log.progress(so_far, position.seconds, job.kept_models(position))
                epochs.append(position.state.epoch)

            trainer.log.begin(record, starts=[])
            steps = runner.steps(watch)
            due = [next(steps)]

            def task() -> int:
                with suppress(StopIteration):
                    due.append(steps.send(advance(*due.pop())))
                trainer.log.upload_if_due()
                return epochs[-1] - epochs[-2]

            return task

        def bare_loop() -> float:
            """The worker's own time, with one validation row and no tracking."""
            (phase,) = jobs.Job(timed, timed.entry("dbn-ffn"), 0, bare).phases
            state = initial_state(phase, bare.data, {})
            return advance(bare, phase, state, shape.epochs)[2] / shape.epochs

        def peer(train: Callable[..., None]) -> int:
            train(shape, *arrays, shape.epochs)
            return shape.epochs

        arrays, contenders = shape.arrays(shape.rows), {}
        for method in METHODS:
            contenders[method] = tracked(method, method)
            for library, trainers in PEERS.items():
                if method in trainers:
                    contenders[f"{library} {method}"] = partial(peer, trainers[method])
        (warm,) = jobs.Job(timed, timed.entry("dbn-ffn"), 0, split).phases
        advance(split, warm, initial_state(warm, split.data, {}), 0)  # the imports
        trainer.log.upload_if_due()
        for repeat in range(repeats + 1):
            for name, contender in contenders.items():
                if repeat or name in METHODS:
                    began = time.perf_counter()
                    epochs = contender()
                    times[name].append((time.perf_counter() - began) / epochs)
        # Tasks lengthen as a phase goes on, so the cost of tracking is that of a whole phase.
        whole, left, seconds = tracked("dbn-ffn", "whole"), EPOCHS, np.zeros(2)
        while left:
            began = time.perf_counter()
            epochs = whole()
            seconds += (time.perf_counter() - began, epochs * bare_loop())
            left -= epochs
        times["monitoring"] = [seconds[0] / seconds[1]]
    for method in METHODS:
        times[f"compile {method}"] = [times[method].pop(0) - statistics.median(times[method])]
    return times


def main(threads: int = 1, repeats: int = 5) -> None:
    for library in PEERS:
        limit_threads(library, threads)
    peak = peak_flops(threads)
    print(f"{hardware()}; {threads} thread(s); matrix-multiply peak {peak / 1e9:.0f} GFLOP/s")
    with tempfile.TemporaryDirectory() as base, redirect_stdout(None):
        results = [(s, time_shape(s, Path(base) / s.name, threads, repeats)) for s in SHAPES]

    def ratio(title: str, above: str, below: str) -> list[str]:
        return [title, *(spread(list(np.divide(t[above], t[below]))) for _, t in results)]

    rows = []
    for method, title in (("pretrained", "Pretraining"), ("dbn-ffn", "Fine-tuning")):
        steps = [[1e3 * each / s.steps for each in t[method]] for s, t in results]
        flops = [2 * PRODUCTS[method] * s.batch * s.inputs * s.units for s in SHAPES]
        shares = [
            1e3 * f / statistics.median(ms) / peak for f, ms in zip(flops, steps, strict=True)
        ]
        rows += [
            [f"{title}, ms a step", *map(spread, steps)],
            *(
                ratio(f"… speed-up over {library}", f"{library} {method}", method)
                for library in PEERS
            ),
            ["… share of the peak", *(f"{share:.0%}" for share in shares)],
            [
                "… first epoch's extra seconds",
                *(f"{t[f'compile {method}'][0]:.1f}" for _, t in results),
            ],
        ]
    rows += [
        ratio("A box, in plain steps", "ffn-dbn", "dbn-ffn"),
        ratio("Expected loss and its box, in plain steps", "el-dbn", "dbn-ffn"),
        ratio("Bi-level, in plain steps", "bl", "dbn-ffn"),
        ["Monitoring and MLflow add", *(f"{t['monitoring'][0] - 1:.0%}" for _, t in results)],
    ]
    show(["", *(shape.name for shape in SHAPES)], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
