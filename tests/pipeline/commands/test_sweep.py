import json
import shutil

from beliefbox_pipeline.workspace.params_file import read_params
from studies import (
    cli,
    contents,
    litter,
    query,
    run,
    running,
    set_value,
    small_experiment,
    stratified,
    wait_until,
)

SWEEP = ("beliefbox", "sweep", "small", "ffn")
TRIAL_TAGS = "SELECT tags.value, status FROM runs JOIN tags USING (run_uuid) WHERE key = 'outcome'"


def outcomes(folder, method="ffn"):
    path = folder / "sweeps" / "small" / f"{method}.json"
    return json.loads(path.read_text())["outcomes"] if path.exists() else {}


def test_a_sweep_prunes_survives_a_kill_and_a_divergence_and_applies_its_winner(tmp_path):
    ranges = {
        "learning_rate": {"low": 0.001, "high": 3, "log": True},
        "weight_decay": {"choices": [0.0, 1e-5, 1e-4, 1e30]},
        "delta": {"low": 0, "high": 1},
    }
    search = {"trials": 14, "round": 2, "ranges": ranges}
    experiment = small_experiment(methods={"ffn": {"epochs": 12}}, sweep=search)
    whole, broken = (stratified(tmp_path / name, experiment) for name in ("whole", "broken"))
    for folder in (whole, broken):
        shutil.rmtree(folder / "data/splits/small/test")
    run(whole, *SWEEP, env={"BELIEFBOX_WORKERS": "1"})
    with running(broken, *SWEEP):
        wait_until(lambda: len(outcomes(broken)) >= 3)
    assert len(outcomes(broken)) < 14
    assert "trial 0 " not in run(broken, *SWEEP).partition("Trial")[0]
    assert outcomes(broken) == outcomes(whole) and litter(broken) == []

    trials = list(outcomes(whole).values())
    assert {trial["state"] for trial in trials} == {"complete", "pruned", "failed"}
    assert min(len(trial["curve"]) for trial in trials if trial["state"] == "pruned") < 13
    logged = [(t["state"], "FAILED" if t["state"] == "failed" else "FINISHED") for t in trials]
    assert sorted(query(broken / "mlflow.db", TRIAL_TAGS)) == sorted(logged)

    params = whole / "params.yaml"
    params.write_text(
        "# my note\n" + params.read_text().replace("epochs: 12", "epochs: 12  # short")
    )
    for _ in range(2):  # applying does not invalidate the search
        assert "trial 0 " not in cli(whole, *SWEEP[1:], "--apply").partition("Trial")[0]
    winner = min((t for t in trials if t["state"] == "complete"), key=lambda t: t["rank"])
    applied = read_params(params).experiments["small"].methods["ffn"]
    assert applied.model_dump(include={"learning_rate", "weight_decay"}) == winner["values"]
    assert "# my note" in params.read_text() and "# short" in params.read_text()
    output = run(whole, "beliefbox", "finetune", "small", "ffn")
    assert f"validation error {winner['rank'][0]:.2%}" in output


def test_stored_weights_are_reused_unless_the_search_changes_them(study):
    before = contents(study, "artifacts")
    set_value(study, "sweep", {"trials": 2, "ranges": {"delta": {"low": 0.01, "high": 1}}})
    run(study, "beliefbox", "sweep", "small", "ffn-dbnopt")
    links = """SELECT parent.name FROM runs AS trial JOIN tags ON tags.run_uuid = trial.run_uuid
        JOIN runs AS parent ON parent.run_uuid = tags.value
        WHERE tags.key = 'start_run_id' AND trial.name LIKE '% trial %'"""
    assert query(study / "mlflow.db", links) == [("dbn-ffn seed 0",)] * 2
    assert contents(study, "artifacts") == before

    for key, values in (("pretrain.epochs", (5, 4)), ("data.seed", (1, 0))):
        set_value(study, key, values[0])
        assert "Run `dvc repro" in cli(study, "sweep", "small", "ffn-dbnopt", fails=True)
        set_value(study, key, values[1])

    shutil.rmtree(study / "artifacts")
    set_value(study, "sweep.ranges.delta.high", 2)
    assert "seed-0.safetensors is missing" in cli(study, "sweep", "small", "ffn-dbnopt", fails=True)
    set_value(study, "sweep.ranges", {"layers": {"choices": [[9], [8, 7]]}})
    run(study, "beliefbox", "sweep", "small", "ffn-dbnopt", "--apply")
    assert read_params(study / "params.yaml").experiments["small"].layers in ([9], [8, 7])
