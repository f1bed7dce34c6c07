"""Workspaces, commands and servers for tests. Everything here is the real thing."""

import os
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from typer.testing import CliRunner

from beliefbox_pipeline.cli import app
from beliefbox_pipeline.workspace.params_file import read_yaml, yaml_text

REPOSITORY = Path(__file__).parents[1]
FIXTURES = REPOSITORY / "tests" / "fixtures" / "version-1"


def cli(folder, *words, fails=False):
    """Run a command in this process, which is quick for those that train nothing."""
    with chdir(folder):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert (result.exit_code != 0) == fails, result.output
    return result.output


def run(folder, *words, fails=False, env=None, **options):
    done = subprocess.run(
        list(map(str, words)),
        cwd=folder,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        **options,
    )
    assert (done.returncode != 0) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


@contextmanager
def running(folder, *words, env=None, log=None):
    """A command in a process group of its own. All that it started is killed afterwards."""
    with Path(log or os.devnull).open("a") as output:
        process = subprocess.Popen(
            list(map(str, words)),
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdout=output,
            stderr=output,
            start_new_session=True,
            # A shell's background jobs ignore Ctrl-C, and their children would too.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, 9)
        process.wait()


def group_members(process):
    members = []
    for each in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getpgid(each.pid) == process.pid and each.status() != psutil.STATUS_ZOMBIE:
                members.append(each)
    return members


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def small_experiment(**changes):
    return {
        "data": {"source": "digits"},
        "seeds": [0],
        "layers": [12],
        "xla": False,
        "pretrain": {"epochs": 2},
        "methods": {"ffn": {"epochs": 2}},
        **changes,
    }


def visits(first=0, people=80):
    """Eight nearly equal rows a patient, whose class has nothing to do with the measurements."""
    random, who = np.random.default_rng(first), np.repeat(np.arange(people), 8)
    values = random.normal(size=(people, 5))[who] + random.normal(0, 0.1, (len(who), 5))
    return pd.DataFrame(values.round(3), columns=list("abcde")).assign(
        patient_id=1001 + 7 * (first + who),
        email=[f"person{first + each}@example.org" for each in who],
        dx=random.choice(["sick", "well"], people)[who],
    )


def daily(days=900):
    """Random walks, and a state that changes now and then for no reason."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(days, 5)).cumsum(0).round(2), columns=list("abcde"))
    state = np.where((random.random(days) < 0.02).cumsum() % 2, "up", "down")
    return table.assign(date=pd.date_range("2021-01-01", periods=days).astype(str), state=state)


def houses(rows, seed):
    """A skewed price, whose logarithm follows the area and the town with a deviation of 0.15."""
    random = np.random.default_rng(seed)
    area, town = random.uniform(30, 200, rows).round(), random.choice(["Ash", "Elm", "Oak"], rows)
    price = 20_000 * np.exp(area / 70 + (town == "Oak") + random.normal(0, 0.15, rows))
    noise = random.normal(size=rows).round(3)
    return pd.DataFrame({"area": area, "town": town, "noise": noise, "price": price.round()})


def make_workspace(folder, experiment):
    """A workspace with one experiment, named `small`."""
    cli(folder.parent, "init", folder)
    params = {"selected": ["small"], "experiments": {"small": experiment}}
    (folder / "params.yaml").write_text(yaml_text(params))
    cli(folder, "select", "small")
    return folder


def stratified(folder, experiment):
    cli(make_workspace(folder, experiment), "stratify", "small")
    return folder


def set_value(folder, key, value, experiment="small"):
    document = read_yaml(folder / "params.yaml", keep_comments=True)
    *path, last = key.split(".")
    node = document["experiments"][experiment]
    for part in path:
        node = node[part]
    node[last] = value
    (folder / "params.yaml").write_text(yaml_text(document))


def commit_all(folder):
    run(folder, "git", "config", "user.name", "Test")
    run(folder, "git", "config", "user.email", "test@example.invalid")
    run(folder, "git", "add", "--all")
    run(folder, "git", "commit", "--quiet", "--message", "Record the study")


def contents(folder, *names):
    files = (path for name in names for path in (folder / name).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def stages_run(output):
    return [line.split("'")[1] for line in output.splitlines() if line.startswith("Running stage")]


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(sql).fetchall()


def tracked(database):
    """Each run's name and status, and every logged value, straight from MLflow's tables."""
    runs = query(database, "SELECT name, status FROM runs ORDER BY 1, 2")
    values = (
        "SELECT name, key, step, value FROM metrics JOIN runs USING (run_uuid) ORDER BY 1, 2, 3"
    )
    return runs, query(database, values)


def litter(folder):
    waiting = contents(folder / ".beliefbox", "checkpoints", "unlogged", "downloads")
    return [*waiting, *folder.rglob("*.partial")]
