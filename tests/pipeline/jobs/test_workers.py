"""Local processes and a real Dask cluster give the same bytes."""

from contextlib import ExitStack

import pytest

import kills
from studies import (
    cli,
    contents,
    free_port,
    group_members,
    listening,
    run,
    running,
    small_experiment,
    stratified,
    tracked,
    wait_until,
)

PRETRAIN = ("beliefbox", "pretrain", "small")


def test_a_cluster_that_loses_a_worker_gives_the_bytes_of_one_local_process(tmp_path):
    local, remote = (stratified(tmp_path / name, kills.experiment(60)) for name in ("a", "b"))
    run(local, *PRETRAIN, env={"BELIEFBOX_WORKERS": "1"})

    port, log = free_port(), tmp_path / "log"
    address, loopback = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    loopback += ("--dashboard-address", "127.0.0.1:0")
    with ExitStack() as stack:

        def start(name, *words):
            (tmp_path / name).mkdir()
            return stack.enter_context(running(tmp_path / name, "dask", *words, *loopback))

        start("scheduler", "scheduler", "--port", port)
        wait_until(lambda: listening(port))
        workers = [start(name, "worker", address, "--nthreads", 1, "--no-nanny") for name in "xy"]
        env = {"BELIEFBOX_SCHEDULER": address}
        stage = stack.enter_context(running(remote, *PRETRAIN, env=env, log=log))

        def has_trained(worker):
            maps = (each.path for member in group_members(worker) for each in member.memory_maps())
            return any("tensorflow" in path for path in maps)

        wait_until(
            lambda: contents(remote, ".beliefbox/checkpoints") and all(map(has_trained, workers))
        )
        workers[0].kill()
        assert len(contents(remote, "artifacts")) < 6
        assert stage.wait(300) == 0, log.read_text()
    assert contents(remote, "artifacts") == contents(local, "artifacts")
    assert tracked(remote / "mlflow.db") == tracked(local / "mlflow.db")
    assert contents(tmp_path, "x", "y") == {}


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("BELIEFBOX_WORKERS", "many", "BELIEFBOX_WORKERS is 'many'"),
        ("BELIEFBOX_WORKERS", "0", "must be a number above 0"),
        ("BELIEFBOX_SCHEDULER", "nonsense://127.0.0.1:1", "no Dask scheduler answers"),
    ],
)
def test_a_bad_variable_is_named(tmp_path, monkeypatch, name, value, message):
    folder = stratified(tmp_path / "study", small_experiment())
    monkeypatch.setenv(name, value)
    assert message in cli(folder, "pretrain", "small", fails=True)
