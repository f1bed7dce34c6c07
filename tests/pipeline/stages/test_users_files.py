"""No command, and no DVC stage, removes, overwrites or uploads a file that a user wrote."""

import hashlib
import shutil
import tarfile

import pytest

from beliefbox_pipeline.workspace.params_file import read_params, with_lost_comments
from studies import (
    FIXTURES,
    cli,
    commit_all,
    contents,
    run,
    set_value,
)

FREE = ["report", "models", "results", "results/small", "artifacts/small", "data/splits/small"]
OF_STAGES = [
    *("report/small", "data/raw/digits", "results/small/details", "results/small/curves"),
    *("artifacts/small/ffn", "data/splits/small/test", "data/splits/small/training/shared"),
]
# Near misses of Beliefbox's own names.
NAMES = ["notes.txt", "plants.csv", "seed-0 copy.safetensors", "seed-0-old.json", "seed-notes"]
NAMES += ["methods.tsv", "mine.npy", "ffn-old.csv", "old/seed-0.safetensors", "é[*.csv"]


def scatter(folder, paths):
    files = {folder / path: f"the user's {path}".encode() for path in paths}
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return files


def assert_intact(files):
    assert [p for p, own in files.items() if not p.is_file() or p.read_bytes() != own] == []


def test_a_file_in_a_stages_folder_is_named_and_dvc_neither_deletes_nor_uploads_it(study, tmp_path):
    kept = scatter(study, [f"{folder}/{name}" for folder in FREE for name in NAMES[:4]])
    kept |= scatter(study, [f"{folder}/.DS_Store" for folder in OF_STAGES])
    cli(study, "prepare")
    files = scatter(study, [f"{folder}/{name}" for folder in OF_STAGES for name in NAMES])
    for command in (["prepare"], ["select", "small"]):
        refusal = cli(study, *command, fails=True)
        assert "artifacts/small/ffn/ffn-old.csv: Beliefbox did not write this file" in refusal
        assert f"the first of {len(files)} such files" in refusal

    run(study, "dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    for command in ("commit --force", "push", "checkout --force"):
        run(study, "dvc", *command.split())
    assert_intact(files | kept)
    pushed = {path.parent.name + path.name for path in (tmp_path / "shelf").rglob("*")}
    assert not pushed & {hashlib.md5(content).hexdigest() for content in (files | kept).values()}
    for content in contents(study, "report/small", "artifacts/small/bl").values():
        assert content.startswith(b"the user's") or hashlib.md5(content).hexdigest() in pushed


@pytest.mark.slow
def test_what_a_study_no_longer_has_goes_and_the_users_files_stay(study):
    files = scatter(study, [f"{folder}/{name}" for folder in FREE for name in NAMES[:4]])
    set_value(study, "methods", {"ffn": {"epochs": 4, "learning_rate": 1.0}})
    cli(study, "select", "small")
    commit_all(study)
    run(study, "dvc", "exp", "run", "-S", "experiments.small.seeds=[0]")
    assert not (study / "artifacts/small/ffn/seed-1.safetensors").exists()
    assert not (study / "results/small/curves/bl.csv").exists()
    assert_intact(files)


def test_the_reports_files_follow_a_rollback(study):
    commit_all(study)
    before = contents(study, "report")
    set_value(study, "paper", "mnist-deep")
    run(study, "dvc", "repro")
    assert contents(study, "report") != before
    run(study, "git", "checkout", ".")
    run(study, "dvc", "checkout")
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


def test_a_summary_of_the_users_stays_and_is_never_overwritten(study):
    files = scatter(study, ["report/summary.csv"])
    cli(study, "report")
    assert "summary.csv: Beliefbox did not write" in cli(
        study, "select", "small", "digits", fails=True
    )
    assert_intact(files)


def test_an_earlier_releases_workspace_is_not_upgraded_until_it_is_safe(tmp_path):
    with tarfile.open(FIXTURES.with_name("version-3") / "workspace.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    (study,) = tmp_path.iterdir()
    scatter(study, ["report/faults/notes.txt"])
    before = (study / "dvc.yaml").read_bytes()
    assert "notes.txt: Beliefbox did not write" in cli(study, "select", "faults", fails=True)
    assert (study / "dvc.yaml").read_bytes() == before
    (study / "report/faults/notes.txt").rename(study / "report/notes.txt")
    cli(study, "select", "faults")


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
