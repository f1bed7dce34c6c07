"""The tutorials as they are written, and the package as users install it."""

import json
import os
import re
import shutil
import site
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from PIL import Image
from sklearn.metrics import roc_auc_score

from beliefbox import load_model
from studies import (
    REPOSITORY,
    commit_all,
    free_port,
    listening,
    run,
    stages_run,
    wait_until,
)


def follow(tutorial, folder, env):
    text = (REPOSITORY / "docs" / tutorial).read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    return run(folder, "bash", "-ec", script, env=env)


@pytest.fixture
def checkout(tmp_path):
    listed = run(REPOSITORY, "git", "ls-files", "--cached", "--others", "--exclude-standard")
    for name in set(listed.splitlines()) - {"dvc.lock"}:
        (tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, tmp_path / "checkout" / name)
    run(tmp_path / "checkout", "git", "init", "--quiet")
    commit_all(tmp_path / "checkout")
    return tmp_path / "checkout"


def install(folder, requirement):
    """A new environment with only this copy of Beliefbox. It borrows the dependencies' files."""
    run(folder.parent, sys.executable, "-m", "venv", folder)
    python = folder / "bin" / "python"
    run(folder, python, "-m", "pip", "install", "--no-deps", "--force-reinstall", requirement)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    assert str(packages) in run(folder, python, "-c", "import beliefbox; print(beliefbox.__file__)")
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.slow
def test_your_own_table_from_a_wheel_then_an_upgrade_from_a_git_url(checkout, tmp_path):
    run(tmp_path, sys.executable, "-m", "pip", "wheel", "--no-deps", checkout)
    port = free_port()
    env = install(tmp_path / "old", *tmp_path.glob("*.whl")) | {"PORT": str(port)}
    output = follow("tutorial-your-own-table.md", tmp_path, env)
    assert re.findall(r'"prediction": "(\w+)"', output) == ["north", "south"]
    wait_until(lambda: not listening(port))
    study = tmp_path / "study"
    metrics = json.loads((study / "results/wine/metrics.json").read_text())
    assert len(metrics["methods"]) == 9 and len(metrics["baselines"]) == 5
    assert max(each["test_error"] for each in metrics["methods"].values()) < 0.12
    truth, found = (pd.read_csv(study / name) for name in ("wine.csv", "predictions.csv"))
    assert (truth["grower"] == found["prediction"]).mean() > 0.95
    assert {"alcohol", "color_intensity", "proline"} <= set(re.findall(r"'(\w+)' is above", output))
    assert "Verdict: models/wine-2.safetensors is better" in output

    with (checkout / "pipeline/beliefbox_pipeline/report/page.html.jinja").open("a") as page:
        page.write("<!-- upgraded -->\n")
    commit_all(checkout)
    upgraded = install(tmp_path / "new", f"git+{checkout.as_uri()}")
    assert stages_run(run(study, "dvc", "repro", env=upgraded)) == ["prepare", "report"]
    run(
        tmp_path,
        "bash",
        "-ec",
        "beliefbox init other && cd other && dvc repro prepare",
        env=upgraded,
    )


@pytest.mark.slow
@pytest.mark.skipif(not os.environ["BELIEFBOX_TEST_MIRROR"], reason="needs BELIEFBOX_MIRROR")
def test_missing_values_and_few_labels(tmp_path):
    mirror = {"BELIEFBOX_MIRROR": os.environ["BELIEFBOX_TEST_MIRROR"]}
    follow("tutorial-missing-values.md", tmp_path, mirror)
    names = ("data/raw/mixed-tuning/credit_data", "loans", "predictions", "filled", "drawn")
    truth, loans, found, filled, drawn = (pd.read_csv(tmp_path / f"loans/{k}.csv") for k in names)
    unlabelled = loans["Status"].isna()
    is_bad = truth["Status"][unlabelled] == "bad"
    assert roc_auc_score(is_bad, found["probability_bad"][unlabelled]) > 0.75
    assert loans["Income"].hasnans and filled.drop(columns="Status").notna().all(axis=None)
    assert found["novelty"][0] > 0.95 and found["surprising_column"][0] in ("Age", "Seniority")
    assert len(drawn) == 1000 and set(drawn["Home"]) == {"rent"}


@pytest.mark.slow
def test_from_a_folder_of_images_to_a_classifier_and_a_sheet(tmp_path):
    follow("tutorial-images.md", tmp_path, {})
    found = pd.read_csv(tmp_path / "drawings/predictions.csv")
    assert len(found) == 20 and (found["file"].str.split("-").str[0] == found["prediction"]).all()
    sheet = np.asarray(Image.open(tmp_path / "drawings/sheet.png"))
    drawn = sheet.reshape(10, 22, 10, 22).swapaxes(1, 2).reshape(100, 22, 22)
    # Only a cross has ink in its middle.
    assert np.median(drawn) > 200 and (drawn[:, 9:13, 9:13].min(axis=(1, 2)) < 100).mean() > 0.9


@pytest.mark.slow
def test_a_method_of_your_own_from_a_wheel(checkout, tmp_path):
    run(tmp_path, sys.executable, "-m", "pip", "wheel", "--no-deps", checkout)
    env = install(tmp_path / "env", *tmp_path.glob("*.whl"))
    output = follow("tutorial-a-tenth-method.md", tmp_path, env)
    assert "DBN-sparse" in output and "The selected entry is usual" in output
    check_sparsity(tmp_path / "sparse-study")


def check_sparsity(folder):
    curve = pd.read_csv(folder / "results/sparse/curves/dbn-sparse.csv").dropna()
    assert curve["sparsity_penalty"].iloc[-1] < curve["sparsity_penalty"].iloc[0] / 2
    assert curve["validation_error"].min() < 0.1


@pytest.mark.slow
def test_the_notebook_shows_a_table_and_a_plot_and_saves_a_model(tmp_path):
    notebook = nbformat.read(REPOSITORY / "docs" / "comparison.ipynb", 4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", [])]
    assert any("The selected entry is DBN-FFN" in each.get("text/html", "") for each in shown)
    assert any("image/png" in each for each in shown)
    assert load_model(tmp_path / "tumours.safetensors").classes == ["benign", "malignant"]


def test_every_link_in_the_docs_leads_somewhere():
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
    for page in pages:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / file if file else page).read_text(errors="replace")
            headings = re.findall(r"^#+ (.*)", re.sub("[`']", "", text), re.MULTILINE)
            assert not anchor or anchor in {h.lower().replace(" ", "-") for h in headings}, page
