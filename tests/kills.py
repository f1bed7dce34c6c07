"""Kill `dvc repro` at seeded random moments, and compare what it ends with to an undisturbed run.

`make kills` runs this with 50 kills.
"""

import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import TimeoutExpired

import psutil

from studies import (
    contents,
    group_members,
    litter,
    make_workspace,
    run,
    running,
    small_experiment,
    stages_run,
    tracked,
    wait_until,
)

TARGETS = ("DVC alone", "the stage alone", "the resident alone", "the whole group", "Ctrl-C")
OUTPUTS = ("artifacts", "results", "report")


def experiment(epochs):
    """With every kind of state: momentum, chains, dropout, a box and a best checkpoint."""
    shared = {"epochs": epochs, "batch_size": 20, "momentum": 0.5, "schedule": "linear"}
    return small_experiment(
        seeds=[0, 1, 2],
        layers=[16, 12],
        pretrain={**shared, "epochs": epochs // 2, "persistent": True},
        methods={"el-dbn": {**shared, "dropout": 0.1, "delta": 0.5}},
        checkpoint_every=10,
    )


def role_of(process):
    if "beliefbox_pipeline.stages.training_server" in process.cmdline():
        return "the resident alone"
    return "the stage alone" if process.name() == "beliefbox" else None


def kill(dvc, target):
    """Returns whether there was anything to kill."""
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        if target == "DVC alone":
            dvc.kill()
        elif target.endswith("alone"):
            family = group_members(dvc)  # the resident outlives the stage that started it
            victim = next((each for each in family if role_of(each) == target), None)
            if victim is None:
                return False
            victim.kill()
        else:
            os.killpg(dvc.pid, signal.SIGINT if target == "Ctrl-C" else signal.SIGKILL)
        return True
    return False


def has_checkpoint(folder):
    with suppress(FileNotFoundError):  # a finished stage removes its folder
        return any(folder.glob(".beliefbox/checkpoints/*/*.checkpoint"))


def disturbed_run(folder, targets, probability, longest_wait):
    """Run until the study ends or the targets do. Returns each kill's target and stage."""
    kills, runs, log = [], [], folder.with_suffix(".log")
    # What a kill leaves running stays running, as it would for a user.
    with ExitStack() as survivors:
        while True:
            dvc = survivors.enter_context(running(folder, "dvc", "repro", log=log))
            runs.append(dvc)
            try:
                wait = probability.uniform(0.1, 1) * longest_wait if targets else 900
                # Start-up is most of a small study, so every other kill is aimed at training.
                if len(targets) % 2:
                    wait_until(lambda dvc=dvc: dvc.poll() is not None or has_checkpoint(folder))
                    wait /= 20
                assert dvc.wait(wait) == 0, log.read_text()[-3000:]
                wait_until(lambda: not any(map(group_members, runs)), 45)  # nothing lingers
                return kills
            except TimeoutExpired:
                while dvc.poll() is None and not kill(dvc, targets[0]):
                    time.sleep(0.05)
                if dvc.wait(120) != 0:
                    stage = (stages_run(log.read_text()) or ["start-up"])[-1].partition("@")[0]
                    kills.append((targets.pop(0), stage))


def trial(base, count, epochs, seed=0):
    reference = make_workspace(base / "undisturbed", experiment(epochs))
    began = time.monotonic()
    run(reference, "dvc", "repro")
    longest_wait = (time.monotonic() - began) / 3

    probability, kills, studies, resumed = random.Random(seed), [], 0, 0
    targets = [TARGETS[index % len(TARGETS)] for index in range(count)]
    while targets:
        studies += 1
        folder = make_workspace(base / f"disturbed-{studies}", experiment(epochs))
        kills += disturbed_run(folder, targets, probability, longest_wait)
        assert contents(folder, *OUTPUTS) == contents(reference, *OUTPUTS), folder
        assert tracked(folder / "mlflow.db") == tracked(reference / "mlflow.db"), folder
        assert litter(folder) == [], litter(folder)
        resumed += folder.with_suffix(".log").read_text().count("carrying on from")
    return kills, studies, resumed


if __name__ == "__main__":
    base = Path(tempfile.mkdtemp(prefix="beliefbox-kills-"))
    kills, studies, resumed = trial(base, int(sys.argv[1]), epochs=100)
    print(
        f"{len(kills)} kills over {studies} studies, and {resumed} resumptions from a checkpoint."
    )
    assert resumed, "no kill fell in training"
    for column in zip(*kills, strict=True):
        print(dict(Counter(column)))
    print("Every study ended with the undisturbed run's bytes and MLflow metrics, and no litter.")
    shutil.rmtree(base)
