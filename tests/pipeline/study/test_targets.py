"""The stages that are trained ahead are those that DVC itself would run."""

import pytest

from beliefbox_pipeline.study.params_file import read_params
from beliefbox_pipeline.study.targets import wanted_by
from beliefbox_pipeline.study.workspace import Workspace
from studies import cli, make_workspace, run, small_experiment, stages_run

TRAINING = ("pretrain", "finetune", "box", "joint", "series")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    methods = {name: {} for name in ("dbn-ffn", "ffn-dbn", "el-dbnopt", "bl")}
    experiment = small_experiment(methods=methods, delta_path={})
    folder = make_workspace(tmp_path_factory.mktemp("targets") / "study", experiment)
    cli(folder, "prepare")
    return folder


def trained(folder, line):
    wanted = wanted_by(line.split(), Workspace(folder), read_params(folder / "params.yaml"))
    return {name for name in wanted.stages if name.startswith(TRAINING)}


@pytest.mark.parametrize(
    "targets",
    ["", "report", "box", "dvc.yaml:box@small.el-dbnopt", "-s box -f", "series joint", "stratify"],
)
def test_dvcs_dry_run_lists_the_same_stages(folder, targets):
    listed = stages_run(run(folder, "dvc", "repro", "--dry", *targets.split()))
    assert trained(folder, f"repro {targets}") == {s for s in listed if s.startswith(TRAINING)}


@pytest.mark.parametrize(
    "line", ["repro --downstream box", "repro -i", "repro mine", "exp exec-run"]
)
def test_in_doubt_nothing_is_trained_ahead(folder, line):
    assert trained(folder, line) == set()


def test_an_options_value_is_no_target(folder):
    assert trained(folder, "exp run -S a.b=1 -n box joint") == {"joint@small.bl"}
