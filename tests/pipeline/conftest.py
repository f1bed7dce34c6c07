import os
import shutil

import pytest
from filelock import FileLock

from beliefbox.methods import METHODS
from studies import commit_all, make_workspace, run, small_experiment


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A workspace after `dvc repro` of all nine methods. Read it, and change only `study`."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "finished"
    with FileLock(f"{folder}.lock"):
        if not folder.with_suffix(".log").exists():
            methods = {name: {"epochs": 4, "learning_rate": 1.0} for name in METHODS}
            methods["dbn-ffn-longer"] = {}
            for name in (name for name, method in METHODS.items() if method.boxed):
                methods[name]["delta"] = 0.05
            experiment = small_experiment(
                seeds=[0, 1],
                layers=[24, 16],
                pretrain={"epochs": 4, "batch_size": 10},
                methods=methods,
                checkpoint_every=2,
                baselines=True,
                paper="mnist-shallow",
            )
            shutil.rmtree(folder, ignore_errors=True)
            commit_all(make_workspace(folder, experiment))
            folder.with_suffix(".log").write_text(run(folder, "dvc", "repro"))
    return folder


@pytest.fixture
def study(finished, tmp_path):
    """A copy of it in another place, under an awkward name."""
    return shutil.copytree(finished, tmp_path / "moved study 100%")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("CI"), "CI must install Chromium"
        pytest.skip("needs chromium on PATH")
    # No name resolves, so that neither the browser nor a page can reach another machine.
    arguments = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)
