"""The stages that `select` gives DVC, and the files in which DVC keeps track of them."""

from contextlib import ExitStack

import pytest

from beliefbox_pipeline.workspace.params_file import read_params, read_yaml, yaml_text
from studies import (
    FIXTURES,
    cli,
    commit_all,
    contents,
    make_workspace,
    run,
    running,
    set_value,
    small_experiment,
    stages_run,
    tracked,
)

METHODS = {name: {"epochs": 2} for name in ("dbn-ffn", "ffn", "bl")}


def test_a_new_workspace_has_a_dry_run_with_a_stage_for_each_kind_of_training(tmp_path):
    cli(tmp_path, "init", ".")
    assert stages_run(run(tmp_path, "dvc", "repro", "--dry")) == [
        *("prepare", "download@digits", "stratify@digits", "pretrain@digits", "finetune-digits"),
        *("box-digits", "joint-digits", "evaluate@digits", "handover@digits", "report"),
    ]
    cli(tmp_path, "select", "isolet", "pmlb-tuning")
    assert "suite@pmlb-tuning" in stages_run(run(tmp_path, "dvc", "repro", "--dry"))
    assert not list(tmp_path.glob("*/digits"))


def test_a_target_trains_only_what_it_needs_and_a_method_by_hand_gives_its_bytes(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment(methods=METHODS))
    assert run(folder, "dvc", "repro", "finetune-small").count(": trained") == 3
    names = [f"{entry} seed 0" for entry in ("dbn-ffn", "ffn", "pretrained")]
    assert tracked(folder / "mlflow.db")[0] == [(name, "FINISHED") for name in names]

    before = contents(folder, "artifacts")
    (folder / "artifacts/small/dbn-ffn/seed-0.json").unlink()
    assert cli(folder, "finetune", "small").count(": trained") == 1
    assert contents(folder, "artifacts") == before


def test_select_keeps_the_users_stages_and_the_workspaces_id(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment(methods=METHODS))
    identity, path = read_yaml(folder / "plan.yaml")["workspace"], folder / "dvc.yaml"
    document = read_yaml(path, keep_comments=True)
    document["stages"]["box-mine"] = mine = {"cmd": "beliefbox predict a b -o c"}
    document["stages"]["finetune-small"]["frozen"] = True
    path.write_text(yaml_text(document))
    cli(folder, "prepare")

    set_value(folder, "methods", {"ffn": {}})
    assert "Run `beliefbox select small`" in cli(folder, "prepare", fails=True)
    cli(folder, "select", "small")
    stages = read_yaml(path)["stages"]
    assert stages["box-mine"] == mine and "joint-small" not in stages
    assert stages["finetune-small"]["frozen"] and len(stages["finetune-small"]["outs"]) == 1
    assert read_yaml(folder / "plan.yaml")["workspace"] == identity
    other = make_workspace(tmp_path / "other", small_experiment())
    assert read_yaml(other / "plan.yaml")["workspace"] != identity


def test_the_placeholders_of_a_new_selection_do_not_hold_up_a_checkout(tmp_path):
    folder = make_workspace(tmp_path / "study", small_experiment())
    run(folder, "dvc", "repro", "prepare")
    cli(folder, "select", "small", "isolet")
    run(folder, "dvc", "checkout", "prepare")


def test_two_tables_that_are_added_at_once_both_arrive(tmp_path):
    cli(tmp_path, "init", ".")
    (tmp_path / "rows.csv").write_bytes((FIXTURES / "rows.csv").read_bytes())
    add = ("beliefbox", "add", "rows.csv", "--label", "status", "--name")
    with ExitStack() as stack:
        commands = [stack.enter_context(running(tmp_path, *add, name)) for name in "ab"]
        assert [command.wait(120) for command in commands] == [0, 0]
    assert sorted(read_params(tmp_path / "params.yaml").selected) == ["a", "b"]
    cli(tmp_path, "prepare")


def test_a_lock_file_that_is_cut_anywhere_is_mended(study):
    from dvc.repo import Repo

    path, whole = study / "dvc.lock", (study / "dvc.lock").read_bytes()
    cli(study, "select")
    assert path.read_bytes() == whole
    lines = [whole.index(b"deps:\n") + 6, whole.rindex(b"md5: ") + 9]
    for end in (0, 9, *lines, *range(100, len(whole), len(whole) // 7)):
        path.write_bytes(whole[:end])
        cli(study, "select")
        with Repo(str(study)) as repo:
            checksums = [out.hash_info.value for out in repo.index.outs if out.hash_info]
        assert all(len(checksum.removesuffix(".dir")) == 32 for checksum in checksums)


@pytest.mark.slow
def test_after_ctrl_c_in_dvcs_own_files_select_lets_the_run_go_on_without_training(study):
    before = contents(study, "artifacts", "results")
    (study / "dvc.lock").write_bytes((study / "dvc.lock").read_bytes()[:2000])
    (study / ".dvc/tmp/rwlock").write_text('{"read": {"da')
    run(study, "dvc", "repro", fails=True)
    assert cli(study, "select", "small").count("was cut short") == 2
    assert ": trained" not in run(study, "dvc", "repro")
    assert contents(study, "artifacts", "results") == before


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
    assert stages_run(run(clone, "dvc", "repro")) == ["prepare"]
