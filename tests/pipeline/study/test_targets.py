"""The stages that are trained ahead are those that DVC itself would run."""

from contextlib import chdir

import pytest
from dvc.repo import Repo
from dvc.repo.reproduce import collect_stages, plan_repro

from beliefbox_pipeline.study.params_file import read_params
from beliefbox_pipeline.study.targets import wanted_by
from beliefbox_pipeline.study.workspace import Workspace
from studies import make_workspace, small_experiment

TRAINING = ("pretrain", "finetune", "box", "joint", "series")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    methods = {name: {} for name in ("dbn-ffn", "ffn-dbn", "el-dbnopt", "bl")}
    experiment = small_experiment(methods=methods, delta_path={})
    return make_workspace(tmp_path_factory.mktemp("targets") / "study", experiment)


def trained(folder, line):
    wanted = wanted_by(line.split(), Workspace(folder), read_params(folder / "params.yaml"))
    return {name for name in wanted.stages if name.startswith(TRAINING)}


@pytest.mark.parametrize(
    "targets",
    ["", "report", "box", "dvc.yaml:box@small.el-dbnopt", "-s box -f", "series joint", "stratify"],
)
def test_dvc_itself_plans_the_same_stages(folder, targets):
    words = targets.split()
    with chdir(folder), Repo() as repo:
        stages = collect_stages(repo, [each for each in words if each[0] != "-"] or ["dvc.yaml"])
        planned = stages if "-s" in words else plan_repro(repo.index.graph, stages)
        names = [stage.addressing for stage in planned]
    assert trained(folder, f"repro {targets}") == {n for n in names if n.startswith(TRAINING)}
    if not words:  # every split is there before anything trains
        assert names.index("stratify@small") < min(map(names.index, trained(folder, "repro")))


@pytest.mark.parametrize(
    "line", ["repro --downstream box", "repro -i", "repro mine", "exp exec-run"]
)
def test_in_doubt_nothing_is_trained_ahead(folder, line):
    assert trained(folder, line) == set()


def test_an_options_value_is_no_target(folder):
    assert trained(folder, "exp run -S a.b=1 -n box joint") == {"joint@small.bl"}
