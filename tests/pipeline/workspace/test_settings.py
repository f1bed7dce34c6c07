import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import settings_page
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import MethodSettings, PretrainSettings
from beliefbox_pipeline.workspace import params
from beliefbox_pipeline.workspace.params_file import check_params, read_params
from beliefbox_pipeline.workspace.plan import derive_plan
from studies import FIXTURES, cli, make_workspace, set_value, small_experiment

MODELS = (
    params.Params,
    params.Experiment,
    params.DataSettings,
    params.SweepSettings,
    params.Range,
    params.DeltaPath,
    params.LabelCurve,
    MethodSettings,
    PretrainSettings,
)
KEYS = sorted({key for model in MODELS for key in model.model_fields})


@pytest.fixture
def folder(tmp_path):
    return make_workspace(tmp_path / "study", small_experiment())


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("pretrain.epocs", 3, "pretrain.epocs: there is no such setting"),
        ("pretrain.epochs", True, "pretrain.epochs: should be a valid integer"),
        ("methods.ffn.learning_rate", "0,5", "methods.ffn.learning_rate: should be a valid number"),
        (
            "methods.ffn.learning_rate",
            float("nan"),
            "methods.ffn.learning_rate: should be a finite",
        ),
        ("methods.ffn.delta", 0.1, "methods.ffn.delta: ffn has no such setting"),
        ("methods.ffn-dbn", {"delta": float("nan")}, "methods.ffn-dbn.delta: should be greater"),
        ("methods.ffn-dbnopt", {}, "methods.ffn-dbnopt: starts from dbn-ffn"),
        ("methods.best", {}, "methods.best: is not one of dbn-ffn"),
        ("methods.bl", None, "methods.bl: should hold `key: value` settings"),
        ("layers", [10**9], "layers.0: should be less than or equal to 65536"),
        ("layers", [5] * 33, "layers: List should have at most 32"),
        ("seeds", [1, 1], "seeds: a seed is listed twice"),
        ("metric", "cost", "costs: `metric: cost` needs a matrix"),
        ("data.source", "../mnist", "data.source: '../mnist' is not one of"),
        ("data.label", "y", "data.label: only `source: table`"),
        ("sweep", {"ranges": {"mu": {"low": -1, "high": 1}}}, "sweep.ranges.mu: should be greater"),
        ("sweep", {"ranges": {"rate": {"choices": [1]}}}, "sweep.ranges.rate: there is no such"),
    ],
)
def test_a_bad_setting_is_refused_by_its_key(folder, key, value, message):
    set_value(folder, key, value)
    assert f"params.yaml: experiments.small.{message}" in cli(folder, "prepare", fails=True)


@pytest.mark.parametrize(
    "name", ["../up", "/tmp/x", "a;touch x", "$(id)", "-rf", "a.b", "a\n", "é"]
)
def test_a_name_cannot_leave_the_workspace_or_reach_a_shell(folder, name):
    with pytest.raises(BeliefboxError, match="cannot be a name"):
        check_params({"selected": [name], "experiments": {name: small_experiment()}}, "params.yaml")
    assert "there is no experiment" in cli(folder, "stratify", "--", name, fails=True)
    assert "there is no source" in cli(folder, "download", "--", name, fails=True)


def test_a_stale_plan_is_refused_with_the_command_that_mends_it(folder):
    set_value(folder, "methods.bl", {})
    assert "Run `beliefbox select small`" in cli(folder, "prepare", fails=True)
    cli(folder, "select", "small")
    cli(folder, "prepare")
    assert (folder / ".beliefbox/fingerprints/joint.small.json").exists()


def test_select_keeps_every_other_line_and_a_bad_name_changes_nothing(tmp_path):
    cli(tmp_path, "init", ".")
    before = (tmp_path / "params.yaml").read_text()
    assert "no experiment 'minst'" in cli(tmp_path, "select", "minst", fails=True)
    assert "mnist-deep" in cli(tmp_path, "select")
    cli(tmp_path, "select", "isolet", "kdd-20")
    expected = before.replace("selected: [digits]", "selected: [isolet, kdd-20]")
    assert (tmp_path / "params.yaml").read_text().startswith(expected)
    assert "already there" in cli(tmp_path, "init", ".", fails=True)


@pytest.mark.parametrize("suites", ["", "suites: {}\n"])
def test_select_brings_a_suite_into_a_file_that_has_none(folder, suites):
    path = folder / "params.yaml"
    assert "suites" not in path.read_text()
    path.write_text(suites + path.read_text())
    assert "Selected small" in cli(folder, "select", "small")
    cli(folder, "select", "pmlb-tuning")
    assert list(read_params(path).suites) == ["pmlb-tuning"]


def test_yaml_as_people_write_it(folder):
    path = folder / "params.yaml"
    clean = path.read_text()
    path.write_bytes(
        ("\ufeff" + clean + "        learning_rate: 1e-3\n").replace("\n", "\r\n").encode()
    )
    assert read_params(path).experiments["small"].methods["ffn"].learning_rate == 0.001
    path.write_text(clean + "\tmomentum: 0.5\n")
    assert re.search(r"params\.yaml, line \d+: .*\\t", cli(folder, "prepare", fails=True))
    path.write_text(clean + "selected: [small]\n")
    assert "duplicate key" in cli(folder, "prepare", fails=True)


def test_the_longer_control_takes_what_it_is_not_given_from_ffn_dbnopt():
    methods = {
        "dbn-ffn": {},
        "ffn-dbnopt": {"epochs": 7, "schedule": "cosine", "learning_rate": 0.2, "delta": 9},
        "dbn-ffn-longer": {"learning_rate": 0.3},
    }
    found = params.Experiment(**small_experiment(methods=methods)).settings_of("dbn-ffn-longer")
    assert (found.epochs, found.schedule, found.learning_rate) == (7, "cosine", 0.3)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*KEYS, "table", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=6,
)


@given(st.sampled_from(["", "data", "pretrain", "sweep"]), st.sampled_from(KEYS), VALUES)
def test_any_value_anywhere_is_accepted_whole_or_refused_by_key(section, key, value):
    experiment = small_experiment(sweep={})
    (experiment[section] if section else experiment)[key] = value
    try:
        params = check_params({"selected": ["small"], "experiments": {"small": experiment}}, "file")
    except BeliefboxError as error:
        assert str(error).startswith("file: experiments.small.")
    else:
        assert derive_plan(params)["evaluate"].keys() == {"small"}


def test_a_version_1_params_file_still_opens(tmp_path):
    cli(tmp_path, "init", ".")
    shutil.copy(FIXTURES / "params.yaml", tmp_path)
    cli(tmp_path, "select", "every-key", "faults")
    experiment = read_params(tmp_path / "params.yaml").experiments["every-key"]
    assert experiment.methods["ffn-dbn"].delta == float("inf")
    assert experiment.pretrain.gibbs_steps == 3


def test_the_settings_page_is_what_the_declarations_say():
    assert settings_page.PAGE.read_text("utf-8") == settings_page.page()
    manual = settings_page.page()
    assert [key for key in KEYS if not re.search(rf"`(\w*\.)?{key}`", manual)] == []
