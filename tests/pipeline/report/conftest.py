import json
import shutil

import numpy as np
import pytest

from beliefbox_pipeline.evaluation.suite import suite_metrics
from beliefbox_pipeline.stored.results import read_results
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace
from studies import small_experiment

#: By entry: its error as a multiple of DBN-FFN's, and how much that varies between tables.
FACTORS = {
    "dbn-ffn": (1, 0),
    "ffn-dbn": (1.6, 0.05),
    "tight": (2.0, 0.05),
    "el-dbn": (1.4, 0.05),
    "ffn-dbnopt": (1, 0.005),
    "el-dbnopt": (1, 0.005),
    "dbn-ffn-longer": (1, 0.005),
    "dbn-loss": (0.7, 0.05),
    "bl": (1, 0.4),
    "ffn": (1.3, 0.05),
}


def made_up_suite(count):
    """EL-DBNOPT mostly keeps its start, and BL diverges on the first table."""
    boxed = ("ffn-dbn", "tight", "el-dbn", "ffn-dbnopt", "el-dbnopt")
    methods = {key: {"relative_delta": 0.5} if key in boxed else {} for key in FACTORS}
    methods["tight"] = {"method": "ffn-dbn", "relative_delta": 0.1}
    random, tables = np.random.default_rng(0), {}
    for number in range(count):
        usual = random.uniform(0.1, 0.3)
        tables[f"table_{number}"] = {
            "rows": 1000 + number,
            "scores": {k: usual * f * random.lognormal(0, s) for k, (f, s) in FACTORS.items()},
            "diverged": ["bl"] * (number == 0),
            "kept_start": dict.fromkeys(FACTORS, 0.0) | {"el-dbnopt": 0.75},
            "never_bound": dict.fromkeys(boxed, 0.0) | {"ffn-dbnopt": 0.25},
            "likelihood_kept": {"dbn-ffn": 0.1, "ffn-dbn": random.uniform(0.7, 0.9), "tight": 0.95},
        }
    experiment = Experiment.model_validate(small_experiment(methods=methods))
    return json.loads(json.dumps(suite_metrics(experiment, tables, 0.05)))


@pytest.fixture(scope="session")
def suite_of():
    """Gives the metrics of a suite of so many tables."""
    return made_up_suite


@pytest.fixture
def workspace(finished, tmp_path):
    """As much of a finished study as its report reads."""
    shutil.copytree(finished / "results", tmp_path / "results")
    shutil.copy(finished / "params.yaml", tmp_path)
    return Workspace(tmp_path)


@pytest.fixture
def results(workspace):
    return read_results(workspace, "small")
