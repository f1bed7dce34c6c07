"""The commands that use a model, with only the packages that the small install brings."""

import sys
import tomllib
from importlib.metadata import distribution, packages_distributions

import pandas as pd
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from beliefbox import DBNImputer, save_model
from studies import FIXTURES, REPOSITORY, run

SMALL, FULL = (
    tomllib.loads((REPOSITORY / folder / "pyproject.toml").read_text())["project"]
    for folder in ("predict", ".")
)
PROGRAM = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))
from beliefbox_pipeline.cli import app
for command in sys.argv[2:]:
    print("exit", app(command.split(), standalone_mode=False) or 0, flush=True)
"""


def installed_with(requirements):
    for each in map(Requirement, requirements):
        if not each.marker or each.marker.evaluate({"extra": ""}):
            yield canonicalize_name(each.name)
            yield from installed_with(distribution(each.name).requires or ())


def test_it_asks_for_what_the_full_install_does():
    assert set(SMALL["dependencies"]) < set(FULL["dependencies"])
    assert all(SMALL[key] == FULL[key] for key in ("scripts", "requires-python"))


def test_it_uses_models_and_names_what_else_needs_the_full_install(tmp_path):
    kept = {"beliefbox", *installed_with(SMALL["dependencies"])}
    owners = packages_distributions().items()
    absent = {module for module, own in owners if not kept & set(map(canonicalize_name, own))}
    assert {"tensorflow", "dvc", "mlflow", "scipy", "sklearn", "pyarrow"} <= absent

    table = pd.read_csv(FIXTURES / "rows.csv")
    table.to_csv(tmp_path / "in.csv", index=False)
    table.to_excel(tmp_path / "in.xlsx", index=False)
    table.to_parquet(tmp_path / "in.parquet")
    (tmp_path / "model").symlink_to(FIXTURES / "model.safetensors")
    imputer = DBNImputer([8], epochs=1, networks=1, xla=False, random_state=0)
    save_model(imputer.fit(table[["temperature", "load", "mode"]]).model_, tmp_path / "cells")
    (tmp_path / "params.yaml").write_text("selected: []")
    (tmp_path / "out.csv").touch()  # overwriting a file checks it against the workspace's
    working = [
        "predict model in.csv --explain -o out.csv",
        "predict cells in.xlsx --novelty -o novel.csv",
        "impute cells in.csv -o filled.csv",
        "sample cells --rows 7 -o drawn.csv",
        "score model in.csv --label status",
    ]
    refused = ["init study", "predict model in.parquet -o out.csv"]
    absent = " ".join(absent - sys.stdlib_module_names)
    output = run(tmp_path, sys.executable, "-c", PROGRAM, absent, *working, *refused)

    codes = [line[5:] for line in output.splitlines() if line.startswith("exit ")]
    assert codes == ["0"] * len(working) + ["1"] * len(refused), output
    assert "leaves out what `init` needs" in output and "leaves out pyarrow" in output
    found, expected = map(pd.read_csv, (tmp_path / "out.csv", FIXTURES / "predictions.csv"))
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-6)
    assert pd.read_csv(tmp_path / "filled.csv")["load"].notna().all()
    assert pd.read_csv(tmp_path / "drawn.csv").shape == (7, 3)
    assert not (tmp_path / "study").exists()
