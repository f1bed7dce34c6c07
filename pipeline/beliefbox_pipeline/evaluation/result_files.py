"""The files in results/<experiment>/."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from beliefbox.core.data import Array
from beliefbox.core.files import whole_file, write_whole
from beliefbox.core.metrics import rank
from beliefbox.statistics.paired import paired_difference
from beliefbox.trained.model import Model
from beliefbox_pipeline.datasets.dataset import Rows
from beliefbox_pipeline.evaluation.entrants import Entrant, Field, score_field
from beliefbox_pipeline.evaluation.insight import Insight
from beliefbox_pipeline.evaluation.metrics_file import metrics_of
from beliefbox_pipeline.evaluation.pick import pick
from beliefbox_pipeline.evaluation.scoring import TestSet
from beliefbox_pipeline.stored.artifacts import read_artifact
from beliefbox_pipeline.stored.results import BASELINES
from beliefbox_pipeline.stored.split_files import Split, read_splits, read_test_rows, write_array
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.own_files import remove_own
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.sources import SOURCES
from beliefbox_pipeline.study.workspace import Workspace


def write_results(workspace: Workspace, name: str, experiment: Experiment) -> None:
    splits = read_splits(workspace, name, experiment)
    test_rows = read_test_rows(workspace, name) if experiment.score_test else None
    groups = test_rows.groups if test_rows else None
    with threadpool_limits(1):  # on small products, more threads mostly wait for one another
        field = score_field(workspace, name, experiment, splits, test_rows)
    methods = {key: each for key, each in field.entrants.items() if key not in BASELINES}
    metric = experiment.metric
    best = pick(methods, experiment)
    seeds = experiment.seeds[: 1 if experiment.data.refit else None]  # no rows are left to choose
    seed = min(seeds, key=lambda seed: rank(methods[best].seeds[seed].scores, metric))

    folder = workspace.results(name)
    remove_results(workspace, name)
    details = _details(experiment, list(splits.values())[-1], field)
    details["best"] = {"method": best, "seed": seed, "usual": experiment.reference}
    models = {
        draw: read_artifact(workspace, name, experiment, best, draw, split)
        for draw, split in splits.items()
    }
    if experiment.handover:
        _write_held_out(folder / "details", experiment, models, splits, test_rows, field.test)
    if test_rows and (test := field.test):
        own = [
            (m, test.rows_of(d.fold)) for d, m in models.items() if d.seed == experiment.seeds[0]
        ]
        insight = Insight.of(test_rows, test, own)
        details["probabilities"] = insight.probabilities()
        tables = {"wrong_rows": insight.wrong_rows()}
        if not workspace.is_suite and (experiment.handover or experiment.data.source == "table"):
            tables["importance"] = insight.importance(
                next(iter(splits.values())).setup(experiment, 0)
            )
        for stem, table in tables.items():
            write_whole(
                folder / "details" / f"{stem}.csv", table.to_csv(index=False, lineterminator="\n")
            )
    if field.test and groups is not None:
        details["against_best"] = _against(best, field.entrants, groups, field.test.folds)
        predictions = folder / "details" / "predictions.parquet"
        _write_predictions(predictions, field.entrants, field.test)
        if metric == "log_loss":  # the only one that the predictions do not give
            losses = np.stack([each.losses for each in field.entrants.values()])
            write_array(folder / "details" / "log_losses.npy", losses.astype(np.float32))
    write_whole(folder / "details" / "details.json", json.dumps(details))
    pictures = [
        each.pictures for each in (*field.stacks.values(), *methods.values()) if each.pictures
    ]
    for kind in pictures[0]:
        fewest = min(len(each[kind]) for each in pictures)  # a narrow layer has fewer filters
        write_array(
            folder / "details" / f"{kind}.npy", np.stack([p[kind][:fewest] for p in pictures])
        )
    for method, entrant in methods.items():
        write_whole(workspace.curve(name, method), _mean_curve(entrant))
    metrics = metrics_of(experiment, field, groups)
    write_whole(folder / "metrics.json", json.dumps(metrics, indent=1) + "\n")


def remove_results(workspace: Workspace, name: str) -> None:
    folder = workspace.results(name)
    (folder / "metrics.json").unlink(missing_ok=True)  # it is written last, and marks the end
    with suppress(FileNotFoundError, ValueError):
        for entry in json.loads((folder / "details" / "details.json").read_bytes())["starts"]:
            workspace.curve(name, entry).unlink(missing_ok=True)
    with suppress(OSError):
        (folder / "curves").rmdir()
    remove_own(workspace, folder)


def _details(experiment: Experiment, split: Split, field: Field) -> dict[str, Any]:
    entrants, test = field.entrants, field.test
    data, source = split.data(), SOURCES.get(experiment.data.source)
    classes = test.classes if test else split.classes
    sides = {"training": data.labels, "validation": data.validation_labels}
    sides |= {"test": test.labels} if test else {}
    trained = field.stacks | entrants
    return {
        "metric": experiment.metric,
        "seeds": experiment.seeds,
        "sizes": [split.preprocessing.width, *experiment.layers, len(split.classes)],
        "visible_units": split.preprocessing.visible_units,
        "image": source.image if source else None,
        "classes": classes,
        "counts": {
            side: np.bincount(labels, minlength=len(classes)).tolist()
            for side, labels in sides.items()
        },
        "unlabelled_rows": len(data.inputs) - len(data.labels),
        "pictured": [key for key, each in trained.items() if each.pictures],
        "starts": {method: experiment.start_of(method) for method in experiment.methods},
        "handover": experiment.handover,
        "decides_by_costs": bool(experiment.deciding_costs),
        "hidden_units": experiment.hidden_units,
        "refit": experiment.data.refit,
        "warnings": [
            f"{key} {draw}: {warning}"
            for key, each in trained.items()
            for draw, account in each.accounts.items()
            for warning in account.warnings
        ],
        "keys": {
            key: [account.key for account in each.accounts.values()]
            for key, each in trained.items()
        },
        "confusions": {
            key: [tested.confusion.tolist() for tested in each.tested]
            for key, each in entrants.items()
        },
        "precisions": {
            key: np.nan_to_num(np.mean([t.precisions for t in each.tested], 0)).round(4).tolist()
            for key, each in entrants.items()
            if test
        },
    }


def _write_held_out(
    folder: Path,
    experiment: Experiment,
    models: dict[Draw, Model],
    splits: dict[Draw, Split],
    rows: Rows | None,
    test: TestSet | None,
) -> None:
    """What the handed-over model is calibrated on. A test set of its own stays out of that."""
    own, parts = not experiment.data.has_test_set, []
    for draw, model in models.items():
        data, is_first = splits[draw].data(), draw.seed == experiment.seeds[0]
        if own and rows and test and is_first:
            tested = test.rows_of(draw.fold)
            inputs = model.preprocessing.transform(rows.table.iloc[tested])
            parts.append((model.log_probabilities(inputs), test.labels[tested]))
        # With folds, the test rows are all the rows already.
        is_new = is_first or experiment.data.validation_per_seed
        if is_new and not experiment.data.refit and not (draw.fold and test):
            parts.append((model.log_probabilities(data.validation_inputs), data.validation_labels))
    none = np.zeros((0, len(model.classes))), np.zeros(0, np.int32)
    logs, labels = map(np.concatenate, zip(none, *parts, strict=True))
    write_array(folder / "held_out_answers.npy", logs.astype(np.float32))
    write_array(folder / "held_out_labels.npy", labels)


def _against(
    best: str, entrants: dict[str, Entrant], groups: Array, folds: Array | None
) -> dict[str, Any]:
    compared, reference = {}, entrants[best].losses
    for key, entrant in entrants.items():
        if key != best:
            found = paired_difference(entrant.losses, reference, groups, len(entrants) - 1, folds)
            compared[key] = {**asdict(found), "verdict": found.verdict}
    return compared


def _write_predictions(path: Path, entrants: dict[str, Entrant], test: TestSet) -> None:
    columns = {"label": test.labels} | {
        f"{key}/seed-{seed}": each.tested.predictions
        for key, entrant in entrants.items()
        for seed, each in entrant.seeds.items()
        if each.tested
    }
    classes = pd.Index(test.classes)
    table = pd.DataFrame({k: pd.Categorical.from_codes(v, classes) for k, v in columns.items()})
    with whole_file(path) as partial:
        table.to_parquet(partial, index=False)


def _mean_curve(entrant: Entrant) -> str:
    """Each epoch's metrics, averaged over the seeds that got that far."""
    rows = [row for account in entrant.accounts.values() for row in account.history[""]]
    if not rows:
        return "epoch,validation_error\n"
    curve = pd.DataFrame(rows).astype({"epoch": int}).groupby("epoch").mean()
    return curve.sort_index(axis=1).to_csv(float_format="%.6g", lineterminator="\n")
