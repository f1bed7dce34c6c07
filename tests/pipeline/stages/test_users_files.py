"""No command, and no DVC stage, removes, overwrites or uploads a file that a user wrote."""

import hashlib
import shutil
import tarfile

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from beliefbox_pipeline.study.comments import with_lost_comments
from beliefbox_pipeline.study.params_file import read_params
from studies import (
    FIXTURES,
    cli,
    commit_all,
    contents,
    make_workspace,
    run,
    set_value,
    small_experiment,
    stages_run,
)

FOLDERS = [
    *("report", "report/small", "report/digits", "models", "sweeps/small", "data/raw/digits"),
    *("results", "results/small", "results/small/details", "results/small/curves"),
    *("artifacts/small", "artifacts/small/ffn", "artifacts/small/bl", "data/splits/small"),
    *("data/splits/small/test", "data/splits/small/training", "data/splits/small/training/shared"),
]
# Near misses of Beliefbox's own names.
NAMES = ["notes.txt", "plants.csv", "seed-0 copy.safetensors", "seed-0-old.json", "seed-notes"]
NAMES += ["methods.csv.partial", "mine.npy", "ffn-old.csv", "old/seed-0.safetensors", "old/a/b"]
NAME = st.sampled_from(NAMES) | st.text("ab0-_ é[*", min_size=1, max_size=6).map("{}.csv".format)


def scatter(folder, paths):
    files = {folder / path: f"the user's {path}".encode() for path in paths}
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return files


def assert_intact(files):
    assert [p for p, own in files.items() if not p.is_file() or p.read_bytes() != own] == []


@settings(
    max_examples=2,
    phases=[Phase.generate],
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.lists(st.tuples(st.sampled_from(FOLDERS), NAME), max_size=60), st.booleans())
@pytest.mark.slow
def test_a_study_leaves_every_foreign_file_as_it_was(tmp_path_factory, drawn, put_first):
    paths = [f"{folder}/{name}" for folder in FOLDERS for name in NAMES[:4]]
    paths += map("/".join, drawn)
    study, methods = tmp_path_factory.mktemp("study"), {"ffn": {"epochs": 1}, "bl": {"epochs": 1}}
    files = scatter(study, paths) if put_first else {}
    make_workspace(study, small_experiment(methods=methods, seeds=[0, 1], handover=True))
    run(study, "dvc", "remote", "add", "--default", "shelf", study / "shelf")
    commit_all(study)
    run(study, "dvc", "repro")
    files |= scatter(study, paths)

    set_value(study, "methods", {"ffn": {"epochs": 2}})
    cli(study, "select", "small")
    changes = ("-S", "experiments.small.seeds=[0]", "-S", "+experiments.small.data.seed=1")
    run(study, "dvc", "exp", "run", *changes)
    assert not (study / "artifacts/small/ffn/seed-1.safetensors").exists()
    assert not (study / "results/small/curves/bl.csv").exists()
    run(study, "dvc", "push")
    run(study, "dvc", "checkout", "--force")
    assert_intact(files)
    pushed = {path.parent.name + path.name for path in (study / "shelf").rglob("*")}
    assert not pushed & {hashlib.md5(content).hexdigest() for content in files.values()}
    assert hashlib.md5((study / "report/index.html").read_bytes()).hexdigest() in pushed


def test_the_reports_files_follow_a_rollback(study):
    commit_all(study)
    before = contents(study, "report")
    set_value(study, "paper", "mnist-deep")
    run(study, "dvc", "repro")
    assert contents(study, "report") != before
    run(study, "git", "checkout", ".")
    run(study, "dvc", "checkout")
    assert stages_run(run(study, "dvc", "repro")) == ["prepare", "report"]
    assert contents(study, "report") == before


@pytest.mark.parametrize(
    "name", ["report/index.html", "results/digits/metrics.json", "plan.yaml", "dvc.lock"]
)
def test_init_refuses_a_folder_with_a_file_that_it_would_overwrite(tmp_path, name):
    files = scatter(tmp_path / "study", [name])
    assert name in cli(tmp_path, "init", "study", fails=True)
    assert contents(tmp_path, "study") == {f"study/{name}": files[tmp_path / "study" / name]}


def with_table(folder, path):
    cli(folder, "init", ".")
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    return shutil.copy(FIXTURES / "rows.csv", folder / path)


@pytest.mark.parametrize(
    "name", ["models/t.safetensors", "results/t/metrics.json", "results/t/curves/ffn.csv"]
)
def test_a_file_with_an_outputs_name_is_refused_before_anything_runs(tmp_path, name):
    add = ("add", with_table(tmp_path, "t.csv"), "--label", "status")
    files = scatter(tmp_path, [name])
    assert f"{name}: Beliefbox did not write" in cli(tmp_path, *add, fails=True)
    assert "t" not in read_params(tmp_path / "params.yaml").experiments
    (tmp_path / name).unlink()
    cli(tmp_path, *add)
    scatter(tmp_path, [name])
    assert f"{name}: Beliefbox did not write" in cli(tmp_path, "prepare", fails=True)
    assert_intact(files)


def test_a_table_may_lie_beside_the_results_but_not_in_an_output(tmp_path):
    table = with_table(tmp_path, "results/t/details/plants.csv")
    add = ("--label", "status", "--name", "t")
    assert "a folder that a stage writes" in cli(tmp_path, "add", table, *add, fails=True)
    cli(tmp_path, "add", table.rename(tmp_path / "results/t/plants.csv"), *add)


def test_the_report_does_not_overwrite_a_file_that_it_has_not_written_before(study):
    files = scatter(study, ["report/small/times.csv", "report/summary.csv"])
    cli(study, "report")
    set_value(study, "show_times", True)
    assert "times.csv: Beliefbox did not write" in cli(study, "report", fails=True)
    assert_intact(files)


def test_an_earlier_releases_workspace_is_stopped_until_it_is_safe(tmp_path):
    with tarfile.open(FIXTURES.with_name("version-2") / "workspace.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    study = tmp_path / "study"
    files = scatter(study, ["results/faults/details/notes.txt", "report/faults/notes.txt"])
    assert "Run `beliefbox select faults`" in cli(study, "prepare", fails=True)
    cli(study, "select", "faults")
    cli(study, "prepare")
    run(study, "git", "init", "--quiet")
    run(study, "dvc", "checkout", "--force", "--allow-missing")
    assert (study / "dvc.yaml").read_text().count("persist: true") == (
        FIXTURES.parents[2] / "dvc.yaml"
    ).read_text().count("persist: true")
    assert_intact(files)


@pytest.mark.parametrize("output", ["t.csv", "link.csv", "params.yaml", "data/sources.json"])
def test_no_output_overwrites_an_input_of_the_workspace(tmp_path, output):
    (study := tmp_path / "study").mkdir()
    cli(study, "add", with_table(study, "t.csv"), "--label", "status")
    (study / "link.csv").symlink_to("t.csv")
    before, model = contents(study, "."), FIXTURES.with_name("version-2") / "classifier.safetensors"
    for command in (
        ("predict", model, FIXTURES / "rows.csv"),
        ("threshold", model, "--class", "worn", "--recall", "0.9"),
        ("export", model, "--format", "onnx"),
    ):
        refusal = cli(tmp_path, *command, "--output", study / output, fails=True)
        assert "is an input of the workspace" in refusal
    assert "is an input" in cli(study, "compare", "t", "digits", "--output", output, fails=True)
    assert contents(study, ".") == before


def test_replacing_an_experiment_keeps_every_comment(tmp_path):
    add = ("add", with_table(tmp_path, "t.csv"), "--label", "status")
    cli(tmp_path, *add, "--drop", "load")
    path = tmp_path / "params.yaml"
    text = path.read_text().replace("    calibrate:", "    # mine\n    calibrate:")
    text = text.replace("label: status", "label: status  # agreed") + "    threads: 2  # gone\n"
    path.write_text(text + "# the end\n")
    for _ in range(2):
        cli(tmp_path, *add, "--replace")
        text = path.read_text()
        assert "    # mine\n    calibrate:" in text and "threads: 2" not in text[-3000:]
        assert "      # agreed\n      label: status" in text
        assert text.count("# gone") == text.count("# the end") == text.count("# mine") == 1


def test_a_hash_within_a_value_is_no_comment():
    before = 'a: "x # y"\nb: z#1  # real\nc: |\n  # text\n'
    assert with_lost_comments(before, "b: 1\n") == "# real\nb: 1\n"
