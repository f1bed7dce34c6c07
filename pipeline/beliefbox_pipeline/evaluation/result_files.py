"""The files in results/<experiment>/, which are views of an experiment's `Scores`."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from beliefbox.core.baselines import baseline_names
from beliefbox.core.files import whole_file, write_whole
from beliefbox.core.metrics import METRICS
from beliefbox.methods import REFERENCE
from beliefbox.statistics.paired import differences_from, mean_margin, paired_difference
from beliefbox.study.entries import Repeat, is_stack
from beliefbox.training.health import layer_fault
from beliefbox_pipeline.evaluation import insight
from beliefbox_pipeline.evaluation.pictures import model_pictures, wrong_images
from beliefbox_pipeline.evaluation.scoring import (
    Predictions,
    Scorer,
    Scores,
    TestSet,
    selected_method,
    selected_seed,
)
from beliefbox_pipeline.stored.results import VERSION, Json, Results, as_csv, prediction_column
from beliefbox_pipeline.stored.split_files import read_splits, read_test_rows, write_array
from beliefbox_pipeline.stored.training_records import TrainingRecord, read_record
from beliefbox_pipeline.workspace.claims import LONGER, MARGIN
from beliefbox_pipeline.workspace.own_files import remove_own
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.series import DELTA_PATH, LABEL_CURVE, delta_label, series_of


def write_results(workspace: Workspace, name: str, experiment: Experiment) -> Results:
    splits, test = read_splits(workspace, name, experiment), None
    if experiment.score_test:
        rows, has_costs = read_test_rows(workspace, name), bool(experiment.cost_matrix)
        test = TestSet.of(rows, next(iter(splits.values())), has_costs)
    scorer = Scorer(workspace, experiment, splits, test)
    methods = [entry for entry in experiment.jobs if not is_stack(entry)]
    with threadpool_limits(1):  # on small products, more threads mostly wait for one another
        scores = scorer.score(dict.fromkeys(methods, name), _baselines_of(experiment, workspace))
        series = _score_series(scorer, name)
        metrics = _metrics(scorer, scores) | _series_metrics(scorer, series)
        details = _details(scorer, name, scores)
        for kind, points in series.items():
            for label, of_a_point in points.items():
                details["fold_scores"] |= _fold_scores(of_a_point, f"{kind}/{label}/")
        pictures = model_pictures(scorer, name)

    remove_results(workspace, name)
    folder = workspace.results(name) / "details"
    if test:
        details |= _write_insight(scorer, name, test, details["best"]["method"])
        _write_rows(folder, scores, test, experiment)
    for kind, stack in pictures.items():
        write_array(folder / f"{kind}.npy", stack)
    return finish_results(workspace, name, experiment, metrics, details)


def finish_results(
    workspace: Workspace, name: str, experiment: Experiment, metrics: Json, details: Json
) -> Results:
    """Add what every study's results have, and write them."""
    metrics = {"version": VERSION, **metrics}
    if experiment.data.folds:
        metrics["folds"] = experiment.data.folds
    records = {entry: _records(workspace, name, experiment, entry) for entry in experiment.jobs}
    details = details | {
        "seeds": experiment.seeds,
        "handover": experiment.handover,
        "starts": {entry: experiment.start_of(entry) for entry in metrics["methods"]},
        "keys": {entry: [record.key for record in runs] for entry, runs in records.items()},
    }
    results = Results(name, workspace.results(name), metrics, details)
    write_whole(results.folder / "details" / "details.json", json.dumps(details))
    for entry in metrics["methods"]:
        write_whole(workspace.curve(name, entry), _mean_curve(records[entry]))
    write_metrics(results.folder, metrics, results.score_name)
    return results


def write_metrics(folder: Path, metrics: Json, headline: str) -> None:
    """Write metrics.json, and for DVC's tables a summary with one figure for each method."""
    methods = {name: {headline: entry[headline]} for name, entry in metrics["methods"].items()}
    for stem, content in (("summary", {"methods": methods}), ("metrics", metrics)):
        write_whole(folder / f"{stem}.json", json.dumps(content, indent=1) + "\n")


def remove_results(workspace: Workspace, name: str) -> None:
    folder = workspace.results(name)
    (folder / "metrics.json").unlink(missing_ok=True)  # it is written last, and marks the end
    with suppress(FileNotFoundError, ValueError):
        for entry in json.loads((folder / "details" / "details.json").read_bytes())["starts"]:
            workspace.curve(name, entry).unlink(missing_ok=True)
    with suppress(OSError):
        (folder / "curves").rmdir()
    remove_own(workspace, folder)


def _baselines_of(experiment: Experiment, workspace: Workspace) -> list[str]:
    """A constant would only stretch a suite's ratios and ranks."""
    if not experiment.baselines:
        return []
    is_regression, slow = experiment.data.target is not None, experiment.baselines == "all"
    names = baseline_names(is_regression, constants=not workspace.is_suite, slow=slow)
    return [name for name in names if name not in experiment.methods]  # an entry may be `mean`


def _metrics(scorer: Scorer, scores: Scores) -> Json:
    experiment, entries = scorer.experiment, _entries(scorer, scores)
    metrics: Json = {
        "reference": experiment.reference,
        "entries": {name: experiment.entry(name).description for name in experiment.jobs},
        "test_rows": len(scorer.test.labels) if scorer.test else 0,
        "metric": experiment.metric,
        "methods": {name: entry for name, entry in entries.items() if name in experiment.methods},
    }
    baselines = {name: entry for name, entry in entries.items() if name not in experiment.methods}
    if baselines:
        metrics["baselines"] = baselines
    if scorer.test and REFERENCE in entries:
        usual = METRICS[experiment.metric].as_loss(entries[REFERENCE][f"test_{experiment.metric}"])
        metrics["tolerance"] = experiment.tolerance or MARGIN * usual
    return metrics


def _entries(scorer: Scorer, scores: Scores) -> dict[str, Json]:
    """Each entry's means, its intervals, and its seeds' scores."""
    entries: dict[str, Json] = {name: scores.means(name) for name in scores.entries}
    if test := scorer.test:
        losses = {name: scores.losses(name) for name in entries}
        scored = (test.rows.folds, scorer.experiment.metric, test.labels)
        for name, entry in entries.items():
            entry["test_margin"] = mean_margin(losses[name], test.groups, *scored)
        pairs = _comparisons(list(entries), scorer.experiment)
        for name, other in pairs:
            difference = paired_difference(
                losses[name], losses[other], test.groups, len(pairs), *scored
            )
            entries[name].setdefault("against", {})[other] = asdict(difference)
    for name, entry in entries.items():
        by_seed = scores.seeds(name).iterrows()
        entry["seeds"] = {str(seed): row.dropna().to_dict() for seed, row in by_seed}
    return entries


def _comparisons(names: list[str], experiment: Experiment) -> list[tuple[str, str]]:
    """Every entry against the reference, and those that continue DBN-FFN against its control."""
    methods = [name for name in names if name in experiment.methods]
    pairs = [(name, experiment.reference) for name in names]
    pairs += [(name, LONGER) for name in methods if experiment.start_of(name) == REFERENCE]
    return [(name, other) for name, other in pairs if name != other and other in names]


def _score_series(scorer: Scorer, name: str) -> dict[str, dict[str, Scores]]:
    """Each point of the δ path and the label curve, where they are switched on."""
    return {
        kind: {
            point.label: scorer.score({entry: point.home(name, entry) for entry in point.methods})
            for point in points
        }
        for kind, points in series_of(scorer.experiment).items()
    }


def _series_metrics(scorer: Scorer, series: dict[str, dict[str, Scores]]) -> Json:
    metrics: Json = {}
    if path := scorer.experiment.delta_path:
        points = series[DELTA_PATH]
        for scores in points.values():
            _add_likelihood_kept(scores.by_seed, start=points[delta_label(0)].by_seed)
        metrics["delta_path"] = {
            "method": path.method,
            "delta": delta_label(scorer.experiment.methods[path.method].delta),
            "points": {
                label: _entries(scorer, scores)[path.method] for label, scores in points.items()
            },
        }
    if LABEL_CURVE in series:
        points = series[LABEL_CURVE]
        metrics["label_curve"] = {
            label: _entries(scorer, scores) for label, scores in points.items()
        }
    return metrics


def _add_likelihood_kept(by_seed: pd.DataFrame, start: pd.DataFrame) -> None:
    """Add the share that is left of the start's gain over independent inputs, if it had any."""
    if "log_likelihood" in by_seed and "log_likelihood" in start:
        floor = start["independent_log_likelihood"]
        gain = start["log_likelihood"] - floor
        gain = gain.where(gain > start["log_likelihood_error"])
        by_seed["likelihood_kept"] = (by_seed["log_likelihood"] - floor) / gain


def _details(scorer: Scorer, name: str, scores: Scores) -> Json:
    experiment, test, split = scorer.experiment, scorer.test, list(scorer.splits.values())[-1]
    data, classes = split.data, test.classes if test else split.classes
    sides = {"training": data.labels, "validation": data.validation_labels}
    sides |= {"test": test.labels} if test else {}
    if experiment.data.target:  # its bins are no classes, so the rows are counted as one
        classes, sides = [], {side: np.zeros(len(rows), np.int64) for side, rows in sides.items()}
    selected = selected_method(scores, experiment)
    seed, images = selected_seed(scores, selected, experiment), split.preprocessing.images
    details: Json = {
        "best": {"method": selected, "seed": seed, "usual": experiment.reference},
        "sizes": [split.preprocessing.width, *experiment.layers, len(split.classes)],
        "image": images.image_shape if images else None,
        "pictured": list(experiment.jobs),
        "classes": classes,
        "counts": {
            side: np.bincount(labels, minlength=len(classes)).tolist()
            for side, labels in sides.items()
        },
        "unlabelled_rows": len(data.inputs) - len(data.labels),
        "costs": experiment.cost_matrix,
        "decides_by_costs": bool(experiment.deciding_costs),
        "refit": experiment.data.refit,
        "layer_faults": [
            {"entry": entry, **asdict(fault)}
            for entry in experiment.jobs
            for repeat, split in scorer.splits.items()
            if (fault := layer_fault(scorer.model(name, entry, repeat), split.data))
        ],
        "precisions": {
            entry: curves.round(4).tolist() for entry, curves in scores.precisions.items()
        },
        "fold_scores": _fold_scores(scores),
    }
    if test:
        losses = {entry: scores.losses(entry) for entry in scores.entries}
        scored = (test.groups, test.rows.folds, experiment.metric, test.labels)
        differences = differences_from(selected, losses, *scored)
        details["against_best"] = {entry: asdict(value) for entry, value in differences.items()}
        if folds := experiment.data.folds:
            details["fold_starts"] = [test.rows_of(fold).start for fold in range(1, folds + 2)]
    return details


def _fold_scores(scores: Scores, prefix: str = "") -> Json:
    by_entry: Json = {prefix + entry: {} for entry in scores.entries}
    rows = scores.by_fold.to_dict("records")
    for (entry, seed, fold), row in zip(scores.by_fold.index, rows, strict=True):
        by_entry[prefix + entry][Repeat(seed, fold).stem] = pd.Series(row).dropna().to_dict()
    return by_entry


def _write_insight(scorer: Scorer, name: str, test: TestSet, selected: str) -> Json:
    """Of the selected method's first seed. It writes the tables, and returns the other details."""
    experiment, workspace = scorer.experiment, scorer.workspace
    models = [
        (scorer.model(name, selected, repeat), test.rows_of(repeat.fold))
        for repeat in scorer.splits
        if repeat.seed == experiment.seeds[0]
    ]
    parts = [
        Predictions.of(model, model.preprocessing.transform(test.rows.table.iloc[rows]))
        for model, rows in models
    ]
    predicted = Predictions.joined(parts, len(test.classes))
    tables = {"wrong_rows": insight.wrong_rows(test, predicted)}
    if images := models[0][0].preprocessing.images:  # one pixel is never important
        if len(wrong := tables["wrong_rows"]):
            path = workspace.results(name) / "details" / "wrong-images.npy"
            write_array(path, wrong_images(test, wrong, images))
    elif not workspace.is_suite and (experiment.handover or experiment.data.file):
        tables["importance"] = insight.importance(test, models, scorer.setup)
    for stem, table in tables.items():
        write_whole(workspace.results(name) / "details" / f"{stem}.csv", as_csv(table))
    describe = insight.describe_misses if experiment.data.target else insight.describe_probabilities
    return describe(test, predicted)


def _write_rows(folder: Path, scores: Scores, test: TestSet, experiment: Experiment) -> None:
    """Every prediction, and the losses if the predictions do not give them."""
    columns = {"label": test.labels}
    for entry in scores.entries:
        by_seed = np.split(np.asarray(scores.test["prediction"].loc[entry]), len(experiment.seeds))
        for seed, predictions in zip(experiment.seeds, by_seed, strict=True):
            columns[prediction_column(entry, seed)] = predictions
    table, classes = pd.DataFrame(columns), pd.Index(test.classes)
    if test.classes:
        table = pd.DataFrame({k: pd.Categorical.from_codes(v, classes) for k, v in columns.items()})
    with whole_file(folder / "predictions.parquet") as partial:
        table.to_parquet(partial, index=False)
    if experiment.metric in ("log_loss", "roc_auc"):
        losses = np.array([scores.losses(entry) for entry in scores.entries], np.float32)
        write_array(folder / "log_losses.npy", losses)


def _records(
    workspace: Workspace, name: str, experiment: Experiment, entry: str
) -> list[TrainingRecord]:
    paths = (workspace.artifact(name, entry, repeat) for repeat in experiment.repeats)
    return list(filter(None, map(read_record, paths)))


def _mean_curve(records: Iterable[TrainingRecord]) -> str:
    """Each epoch's metrics, averaged over the repeats that got that far."""
    rows = [row for record in records for row in record.history[""]]
    if not rows:
        return "epoch,validation_error\n"
    curve = pd.DataFrame(rows).astype({"epoch": int}).groupby("epoch").mean()
    return curve.sort_index(axis=1).to_csv(float_format="%.6g", lineterminator="\n")
