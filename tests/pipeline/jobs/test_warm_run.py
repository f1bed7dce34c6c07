"""One `dvc repro` shares its workers among stages, and leaves nothing behind."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from beliefbox_pipeline.study.params_file import read_yaml, yaml_text
from studies import (
    cli,
    commit_all,
    contents,
    group_members,
    make_workspace,
    run,
    running,
    set_value,
    small_experiment,
    stages_run,
    tracked,
    wait_until,
)

METHODS = {"dbn-ffn": {"epochs": 2}, "ffn": {"epochs": 2}, "bl": {"epochs": 2}}


def two_experiments(folder, first, second):
    make_workspace(folder, first)
    document = read_yaml(folder / "params.yaml")
    document["experiments"]["other"] = second
    (folder / "params.yaml").write_text(yaml_text(document))
    cli(folder, "select", "small", "other")
    return folder


def test_a_target_trains_only_what_it_needs_and_gives_the_bytes_of_a_run_by_hand(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment(methods=METHODS))
    (long := tmp_path / ("long" * 30)).mkdir()  # too long for a socket's path
    output = run(folder, "dvc", "repro", "finetune@small.dbn-ffn", env={"TMPDIR": str(long)})
    wait_until(lambda: not list(long.iterdir()), 45)
    assert output.count(": trained") == 2 and "(2 of 2 jobs)" in output
    runs, _ = tracked(folder / "mlflow.db")
    assert runs == [("dbn-ffn seed 0", "FINISHED"), ("pretrained seed 0", "FINISHED")]

    warm = contents(folder, "artifacts")
    for name in ("artifacts/small/dbn-ffn", ".beliefbox/finished"):
        shutil.rmtree(folder / name)
    assert run(folder, "beliefbox", "finetune", "small").count(": trained") == 1
    assert contents(folder, "artifacts") == warm


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_later_stages_of_any_experiment_train_ahead_and_all_ends_with_dvc(tmp_path, ending):
    endless = small_experiment(pretrain={"epochs": 100_000}, methods={"dbn-ffn": {}})
    folder = two_experiments(tmp_path / "study", endless, small_experiment())
    log, ahead = tmp_path / "log", folder / ".beliefbox/finished/other/ffn/seed-0.json"
    with running(folder, "dvc", "repro", log=log, env={"BELIEFBOX_WORKERS": "2"}) as dvc:
        wait_until(ahead.exists)
        assert stages_run(log.read_text())[-1] == "pretrain@small"
        assert not (folder / "artifacts/other").exists()
        family = psutil.Process(dvc.pid).children(recursive=True)
        assert not [each for member in family for each in member.net_connections("inet")]
        (os.kill if ending == signal.SIGKILL else os.killpg)(dvc.pid, ending)
        wait_until(lambda: not group_members(dvc), 45)
    assert "Traceback" not in log.read_text()
    assert contents(folder, ".beliefbox/residents") == {}
    expected = [("ffn seed 0", "FINISHED"), ("pretrained seed 0", "KILLED")]
    assert tracked(folder / "mlflow.db")[0] == expected


def test_no_socket_folder_outlasts_a_kill_of_every_process(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment(pretrain={"epochs": 100_000}))
    set_value(folder, "methods", {"dbn-ffn": {}})
    cli(folder, "select", "small")
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        with running(folder, "dvc", "repro", env={"TMPDIR": short}):
            wait_until(lambda: len([p for p in Path(short).rglob("*") if p.is_socket()]) == 2)
        wait_until(lambda: not list(Path(short).iterdir()), 10)


@pytest.mark.slow
def test_exp_run_keeps_the_seeds_that_the_lock_file_does_not_list(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment())
    run(folder, "dvc", "repro", "stratify")
    commit_all(folder)
    run(folder, "beliefbox", "finetune", "small", "ffn")
    output = run(folder, "dvc", "exp", "run")
    assert "ffn seed 0: already trained" in output and ": trained" not in output
    assert contents(folder, ".beliefbox/finished") == {}


def test_a_temporary_run_says_why_it_lacks_the_table(tmp_path):
    data = {"source": "table", "file": "rows.csv", "label": "y"}
    folder = make_workspace(tmp_path / "study", small_experiment(data=data))
    commit_all(folder)
    (folder / "rows.csv").write_text("x,y\n1,a\n2,b\n")
    output = run(folder, "dvc", "exp", "run", "--temp", fails=True)
    assert "no file rows.csv in the copy" in output and "--copy-paths" in output


def test_a_deselected_experiment_survives_a_checkout_and_is_pushed(study, tmp_path):
    document = read_yaml(study / "params.yaml")
    document["experiments"]["other"] = small_experiment()
    (study / "params.yaml").write_text(yaml_text(document))
    run(study, "dvc", "checkout")  # DVC deletes only what it has itself put in this folder
    work = contents(study, "artifacts", "results")
    cli(study, "select", "other")
    run(study, "dvc", "checkout", "--allow-missing")
    assert contents(study, "artifacts", "results") == work

    run(study, "dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    run(study, "dvc", "push")
    commit_all(study)
    run(tmp_path, "git", "clone", "--quiet", study, clone := tmp_path / "clone")
    assert "deselected.dvc" not in run(clone, "dvc", "dag", "--dot", "report")  # it needs no pull
    cli(clone, "select", "small")
    assert not (clone / "deselected.dvc").exists()
    run(clone, "dvc", "pull")
    assert contents(clone, "artifacts", "results") == work
    assert stages_run(run(clone, "dvc", "repro")) == ["prepare", "report"]  # for its side files
