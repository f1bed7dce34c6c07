"""The runs that an experiment's or a suite's stored files describe."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import digest, file_digest
from beliefbox.core.metrics import metric_of
from beliefbox.study.entries import Repeat
from beliefbox.trained.model_file import load_model
from beliefbox_pipeline.readers.records import guarded
from beliefbox_pipeline.stored.results import Results, mean_curve, read_results, read_suite_metrics
from beliefbox_pipeline.stored.training_records import Side, TrainingRecord
from beliefbox_pipeline.tracking.run import (
    PLACE,
    SELECTED_METHOD,
    SELECTED_MODEL,
    VERDICT,
    Run,
    allowed_name,
    stored_run,
)
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.series import DELTA_PATH, HANDOVER, LABEL_CURVE


def stored_runs(workspace: Workspace, name: str) -> list[Run]:
    """Those of an experiment or a suite, which may be unfinished. Starts come first."""
    if workspace.of_suite(name).root.exists():
        return list(_suite_runs(workspace, name))
    results = None
    with suppress(BeliefboxError):  # they are gone, or a later stage writes them
        results = read_results(workspace, name)
    folders = (workspace.artifacts(name, ""), workspace.final_networks(name))
    paths = sorted(path for folder in folders for path in folder.rglob("*.safetensors"))
    # One network of a final model only calibrates it, and has no run.
    paths = [path for path in paths if path.parents[1] != folders[1] / "calibration"]
    trained = {path: run for path in paths if (run := stored_run(workspace, path))}
    runs = _starts_first(list(trained.values()))
    if results:
        _score_series(workspace, results, trained)
        runs += _score_entries(workspace, results, trained)
    if results and not results.details.get("handover"):
        selected = trained.get(workspace.root / results.model_path)
    elif selected := _final_run(workspace, name, runs):
        runs.append(selected)
    if selected:
        selected.standing = {VERDICT: SELECTED_MODEL, PLACE: _place(0)}
        selected.pictures_of = name if results and results.details.get("image") else None
    return runs


def _starts_first(runs: list[Run]) -> list[Run]:
    by_model = {run.record.artifact_sha256: run for run in runs}

    def depth(run: Run) -> int:
        start = by_model.get(run.record.start_sha256)
        return 1 + depth(start) if start else 0

    return sorted(runs, key=depth)


def _place(number: int) -> str:
    """MLflow sorts tags as text."""
    return f"{number:04d}"


def _repeats(results: Results) -> list[Repeat]:
    count = results.metrics.get("folds")
    folds: list[int | None] = [*range(1, count + 1)] if count else [None]
    return [Repeat(seed, fold) for seed in results.details["seeds"] for fold in folds]


def _score_entries(workspace: Workspace, results: Results, trained: dict[Path, Run]) -> list[Run]:
    """Give the trained runs their scores. Returns the baselines' runs and the means, best last."""
    metric, selected = results.score_name, results.selected
    sign = metric_of(metric).sign
    ranked = sorted(
        results.entries, key=lambda key: (key != selected, sign * results.entries[key][metric])
    )
    differences = results.details.get("against_best", {})
    verdicts = {entry: str(difference["verdict"]) for entry, difference in differences.items()}
    verdicts[selected] = SELECTED_METHOD
    baselines: list[Run] = []
    means: list[Run] = []
    for place, entry in enumerate(ranked, start=1):
        verdict = {VERDICT: verdicts[entry]} if entry in verdicts else {}
        if entry in results.metrics["methods"]:
            paths = [workspace.artifact(results.name, entry, r) for r in _repeats(results)]
            # A model that was trained after `evaluate` ran has no scores yet.
            runs = [trained[path] for path in paths if path in trained]
            runs = [run for run in runs if run.record.key in results.details["keys"][entry]]
            is_whole = len(runs) == len(paths)
        else:
            runs = [_baseline_run(results, entry, seed) for seed in results.details["seeds"]]
            baselines, is_whole = [*baselines, *runs], True
        for run in runs:
            _add_scores(run, results, entry)
            run.standing = verdict | {PLACE: _place(len(ranked) + place)}
        if is_whole:
            mean = _mean_run(runs, results.entries[entry])
            means.append(replace(mean, standing=verdict | {PLACE: _place(place)}))
    return [*baselines, *reversed(means)]


def _add_scores(run: Run, results: Results, entry: str) -> None:
    repeat = Repeat(run.record.seed, run.record.fold)
    run.scores = _named_scores(results.scores_of(entry, repeat))
    confusion = results.confusion_of(entry, repeat)
    if confusion is None:
        return
    for label, (name, row) in enumerate(confusion.iterrows()):
        # The number keeps names apart that differ only in what MLflow refuses.
        allowed = allowed_name(str(name))
        plain = allowed if allowed == name else f"{label}.{allowed}"
        if row.sum():
            run.scores[f"test_recall/{plain}"] = float(row.iloc[label] / row.sum())
    as_texts = confusion.rename(index=guarded, columns=guarded)
    run.confusion_csv = as_texts.to_csv(index_label="true \\ predicted")


def _score_series(workspace: Workspace, results: Results, trained: dict[Path, Run]) -> None:
    metrics = results.metrics
    points = {f"{LABEL_CURVE}/{k}": scores for k, scores in metrics.get("label_curve", {}).items()}
    if path := metrics.get("delta_path"):
        points |= {f"{DELTA_PATH}/{k}": {path["method"]: v} for k, v in path["points"].items()}
    for point, entries in points.items():
        for entry, scores in entries.items():
            for repeat in _repeats(results):
                if run := trained.get(workspace.artifact(f"{results.name}/{point}", entry, repeat)):
                    of_the_seed = scores["seeds"][str(repeat.seed)]
                    of_the_fold = results.fold_scores(f"{point}/{entry}", repeat)
                    run.scores = _named_scores(of_the_fold or of_the_seed)


def _named_scores(scores: Mapping[str, object]) -> dict[str, float]:
    """The report's scores, under the names that they have in MLflow."""
    return {
        name if name.startswith("test_") else f"best_{name}": value
        for name, value in scores.items()
        if name.partition("_")[0] in get_args(Side) and isinstance(value, int | float)
    }


def _baseline_run(results: Results, baseline: str, seed: int) -> Run:
    """A baseline stores no model, so its scores identify the fit."""
    key = digest([results.name, baseline, seed, results.entries[baseline]["seeds"][str(seed)]])
    record = TrainingRecord(key=key, experiment=results.name, method=baseline, seed=seed)
    return Run(record, tags={"baseline": "true"})


def _mean_run(runs: list[Run], scores: Mapping[str, object]) -> Run:
    first = runs[0].record
    shared = first.as_json(include={"experiment", "method", "entry", "seed", "settings", "refit"})
    history = {}
    for prefix in first.history:
        means = mean_curve(run.record.history[prefix] for run in runs).reset_index()
        history[prefix] = [row.dropna().to_dict() for _, row in means.iterrows()]
    record = TrainingRecord(key=digest([run.record.key for run in runs]), history=history, **shared)
    links = {"The mean of": [run.address for run in runs]}
    tags = runs[0].tags | {"mean": "true"}
    return Run(record, tags=tags, scores=_named_scores(scores), links=links)


def _final_run(workspace: Workspace, name: str, study: list[Run]) -> Run | None:
    """The final model's run, if there is such a model, with links to the study's runs."""
    path = workspace.final_model(name)
    try:
        model, sha256 = load_model(path), file_digest(path)
    except BeliefboxError:  # it is missing or damaged, and `handover` writes it again
        return None
    record = TrainingRecord(
        key=sha256,
        experiment=name,
        method=model.method,
        entry=model.card["entry"] if model.card else None,
        seed=model.seed,
        settings={key: value for key, value in model.settings.items() if key != "arguments"},
        artifact_sha256=sha256,
    )
    selected = [run for run in study if run.standing.get(VERDICT) == SELECTED_METHOD]
    linked = {
        "The selected method": selected[::-1],
        "It was compared with": [r for r in study[::-1] if "mean" in r.tags and r not in selected],
        "Its training": [r for r in study if r.record.experiment == f"{name}.{HANDOVER}"],
    }
    run = Run(record, tags={"handover": "true"}, model=path.resolve())
    run.links = {heading: [other.address for other in runs] for heading, runs in linked.items()}
    if model.card:
        expected = model.card["expected"]
        run.scores = {f"expected_{expected['metric']}": expected["value"]}
    return run


def _suite_runs(workspace: Workspace, name: str) -> Iterator[Run]:
    """A run for each entry, with its ratio to the reference and its score on each table."""
    try:
        metrics = read_suite_metrics(workspace, name)
    except BeliefboxError:
        return
    metric = f"test_{metrics['metric']}"
    for entry, ratio in metrics["methods"].items():
        by_table = {table: result["scores"][entry] for table, result in metrics["tables"].items()}
        scores = {metric: sum(by_table.values()) / len(by_table)}
        scores |= {key: value for key, value in ratio.items() if isinstance(value, int | float)}
        scores |= {f"{metric}/{table}": score for table, score in by_table.items()}
        description = metrics["entries"].get(entry, {"method": entry})
        record = TrainingRecord(
            # The key leaves out the ratio, whose interval widens with each new entry.
            key=digest([name, entry, description, by_table]),
            experiment=name,
            method=description["method"],
            entry=entry,
            seed=metrics["seeds"][0],
            settings=description,
        )
        yield Run(record, tags={"suite": "true"}, scores=scores)
