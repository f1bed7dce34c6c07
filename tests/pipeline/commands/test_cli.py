import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from beliefbox_pipeline.cli import _PLACES, app
from studies import FIXTURES, cli, run

PROGRAM = """
import sys
from beliefbox_pipeline.cli import app
app(["--help"], standalone_mode=False)
print("imported:", *sorted({"numpy", "pandas", "pydantic", "dvc"} & set(sys.modules)))
"""


def test_help_describes_every_command_without_importing_any(tmp_path):
    output = run(tmp_path, sys.executable, "-c", PROGRAM, env={"COLUMNS": "200"})
    assert output.endswith("imported:\n")
    rows = [line.strip("│ ").split(maxsplit=1) for line in output.splitlines()]
    described = {row[0] for row in rows if len(row) == 2 and row[1].endswith(".")}
    assert set(_PLACES) <= described


@pytest.mark.parametrize("command", _PLACES)
def test_a_commands_help_needs_no_workspace(tmp_path, command):
    output = cli(tmp_path, command, "--help")
    assert "Usage:" in output and "--workspace" not in output and "WORKSPACE" not in output
    assert ("--skip-rows" in output) == (command in ("add", "predict", "impute", "score"))


def test_a_mistyped_command_is_named(tmp_path):
    assert "Did you mean 'predict'" in cli(tmp_path, "predcit", fails=True)


def test_the_options_for_reading_reach_the_reader(tmp_path):
    table = pd.read_csv(FIXTURES / "rows.csv").assign(mode="é")
    table.to_csv(tmp_path / "in.csv", encoding="cp1252")
    command = ("predict", FIXTURES / "model.safetensors", "in.csv", "-o", "out.csv")
    assert "is not UTF-8" in cli(tmp_path, *command, fails=True)
    assert "Wrote 88 rows" in cli(tmp_path, *command, "--encoding", "cp1252", "--skip-rows", "2-3")


def test_a_model_goes_to_standard_output_or_through_a_link(tmp_path, monkeypatch):
    model = FIXTURES.with_name("version-2") / "classifier.safetensors"
    command = ["threshold", str(model), "--class", "worn", "--recall", "0.9", "--output"]
    (tmp_path / "link").symlink_to("strict")
    cli(tmp_path, *command, "link")
    monkeypatch.chdir(tmp_path)
    piped = CliRunner().invoke(app, [*command, "-"]).stdout_bytes
    assert piped == (tmp_path / "strict").read_bytes() and not (tmp_path / "-").exists()


def test_add_names_balanced_error_only_if_that_is_the_metric(tmp_path):
    table = pd.read_csv(FIXTURES / "rows.csv").drop(columns="status")
    table.assign(kind=["rare", *["usual"] * 8] * 10).to_csv(tmp_path / "t.csv", index=False)
    cli(tmp_path, "init", ".")
    add = ("add", "t.csv", "--label", "kind", "--replace")
    assert "the metric is balanced error" in cli(tmp_path, *add)
    output = cli(tmp_path, *add, "--metric", "roc_auc")
    assert "balanced error" not in output and "rare classes weigh more" in output


def test_the_commands_of_tables_do_not_import_pillow(tmp_path):
    modules = ("add", "predict", "generative", "score")
    imports = ", ".join(f"beliefbox_pipeline.commands.{name}" for name in modules)
    run(tmp_path, sys.executable, "-c", f"import sys, {imports}; assert 'PIL' not in sys.modules")
