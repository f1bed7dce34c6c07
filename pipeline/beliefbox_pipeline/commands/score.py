"""`beliefbox score`: a model's losses on a file's rows, and its differences from another model's.

It keeps a few numbers for each row, and never imports TensorFlow.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from beliefbox.core.data import Array
from beliefbox.core.decision import COVERAGE
from beliefbox.core.errors import BeliefboxError, in_file
from beliefbox.core.metrics import (
    LOG_FLOOR,
    METRICS,
    Metric,
    confusion_matrix,
    ranking_scores,
    rarer_class,
    regression_scores,
    row_losses,
)
from beliefbox.inputs.reader import as_text
from beliefbox.inputs.spelling import match_spellings, plain_spelling
from beliefbox.inputs.splitting import has_few_patterns, identical_rows
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model
from beliefbox.trained.serving import prediction_table
from beliefbox_pipeline.arguments import CheckInputs, ModelFile
from beliefbox_pipeline.commands.output import show_classes, show_drift
from beliefbox_pipeline.datasets.model_rows import Chunk, ModelRows
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.report.card import card_lines
from beliefbox_pipeline.report.words import listed
from beliefbox_pipeline.terminal import say, warn


@dataclass(frozen=True)
class _Scored:
    path: Path
    model: Model
    #: As `_scored_rows` gives them.
    rows: pd.DataFrame


def score(
    path: ModelFile,
    options: ReadOptions,
    file: Annotated[Path | None, typer.Argument(help="A table with labels.")] = None,
    label: Annotated[
        str | None, typer.Option(help="The class or target column, if not as in training.")
    ] = None,
    against: Annotated[
        Path | None, typer.Option(help="Another model file, to compare on the same rows.")
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(help="For --against: rows that share this column's value belong together."),
    ] = None,
    check_inputs: CheckInputs = True,
) -> None:
    """Show a model's card, and its scores on a labelled file."""
    if against and not file:
        raise BeliefboxError("--against needs a table with labels: score NEW FILE --against OLD")
    if group and not against:
        raise BeliefboxError("--group serves only the interval of --against")
    model = _load(path, needs_head=bool(file))
    if file is None:
        say("\n".join(card_lines(model)))
        return
    old_model = _load(against, needs_head=True) if against else None
    if old_model and bool(old_model.target) != bool(model.target):
        raise BeliefboxError(f"of {path} and {against}, one predicts a number and one a class")
    label = label or _label_of(model) or _label_of(old_model)
    if not label:
        raise BeliefboxError(f"{path}: does not name its label. Name {file}'s with --label")

    source = ModelRows(model, file, options, label, [group] if group else [], check_inputs)
    group = group or (model.card["data"].get("group") if model.card else None)
    group = group and source.name_of(group)
    drift, parts = model.drift_counter(), []
    for chunk, groups in _grouped(source, group):
        drift.add(chunk.inputs)
        parts.append(_scored_rows(model, chunk, model).join(groups))
    new = _Scored(path, model, pd.concat(parts))
    warnings, compared = source.notices(), list[str]()
    if against and old_model:
        with in_file(f"--against {against}"):
            old_source = ModelRows(old_model, file, options, label, check_inputs=check_inputs)
            parts = [_scored_rows(old_model, chunk, model) for chunk in old_source]
        old = _Scored(against, old_model, pd.concat(parts))
        warnings += [*_cautions(new, old, file), *_cautions(old, new, file)]
        if group and group not in source.names:
            warnings.append(
                f"{file}: has no column {group!r}, by which the training rows were grouped. If "
                "these rows come in groups too, the interval is too narrow: name their column "
                "with --group"
            )
            group = None
        compared, few_rows = _comparison(new, old, group)
        warnings += few_rows + old_source.notices()

    say("\n".join([*card_lines(model), f"\n{file}: {len(new.rows):,} labelled rows"]))
    if model.target:
        _show_number_scores(new.rows)
    else:
        _show_class_scores(new)
    for line in compared:
        say(line)
    for warning in dict.fromkeys(warnings):
        warn(warning)
    show_drift(drift)


def _load(path: Path, needs_head: bool) -> Model:
    model = load_model(path)
    if not model.has_head and (needs_head or not model.card):
        raise BeliefboxError(
            f"{path}: was trained without labels, so it has no predictions to score"
        )
    return model


def _label_of(model: Model | None) -> str | None:
    return model.preprocessing.reading.label if model and model.preprocessing.reading else None


def _grouped(source: ModelRows, group: str | None) -> Iterator[tuple[Chunk, pd.DataFrame]]:
    """As in a study, rows count as one if they share a group or, lacking that, all their inputs."""
    repeats_by_chance = None
    for chunk in source:
        numbers: Array = identical_rows(chunk.inputs)
        if repeats_by_chance is None:
            repeats_by_chance = has_few_patterns(chunk.inputs, numbers)
        if repeats_by_chance:
            numbers = chunk.inputs.index.to_numpy(np.uint64)
        if group in source.names:
            names = as_text(chunk.raw[group]).map(plain_spelling)
            numbers = np.where(names == "", numbers, identical_rows(names.to_frame()))
        yield chunk, pd.DataFrame({"group": numbers}, chunk.inputs.index)


def _scored_rows(model: Model, chunk: Chunk, judge: Model) -> pd.DataFrame:
    """By row number: `label`, `prediction`, and a column for each loss or for an interval's ends.

    The costs are the `judge`'s. Classes are matched by name, and one that a model lacks costs the
    most there is. If the judge has an AUC, the log-probability of each of its classes is under
    that class's number.
    """
    labels = chunk.labels
    assert labels is not None
    inputs = chunk.inputs.loc[labels.index]
    if model.target:
        return prediction_table(model, inputs).set_axis(labels.index).assign(label=labels)
    probabilities = model.predict_proba(inputs, check_inputs=False)
    predictions = _class_names(model)[model.decision.decide(probabilities)]
    # An unknown class has the number −1, and so the row or column that is padded on.
    logs = np.log(np.pad(probabilities, ((0, 0), (0, 1))).clip(np.exp(LOG_FLOOR)))
    rows = pd.DataFrame({"label": labels, "prediction": predictions}, labels.index)
    rows["error"] = labels != predictions
    if costs := judge.decision.costs:
        padded = np.pad(costs, (0, 1), constant_values=np.max(costs))
        truth, given = _class_numbers(judge, labels), _class_numbers(judge, predictions)
        rows["cost"] = np.where((truth < 0) & ~rows["error"], 0, padded[truth, given])
    rows["log_loss"] = -logs[np.arange(len(labels)), _class_numbers(model, labels)]
    if not _has_auc(judge):
        return rows
    return rows.join(pd.DataFrame(logs[:, _class_numbers(model, _class_names(judge))], rows.index))


def _has_auc(model: Model) -> bool:
    return len(model.classes) == 2 or _metric_of(model) == "roc_auc"


def _metric_of(model: Model) -> str:
    """The one that decides between two models."""
    if model.target:
        return "rmse"
    metric = model.card["expected"]["metric"] if model.card else "cost"
    return "error" if metric == "cost" and not model.decision.costs else metric


def _class_names(model: Model) -> "pd.Index[str]":
    return pd.Index(list(map(str, model.classes)))


def _class_numbers(model: Model, names: "pd.Index[str] | pd.Series[str]") -> Array:
    """Of names that another model may spell otherwise, with −1 for one that this model lacks."""
    codes, distinct = pd.factorize(names)
    classes = _class_names(model)
    matches = pd.Index(match_spellings(list(distinct), list(classes)), dtype="str")
    return np.asarray(classes.get_indexer(matches)[codes])


def _losses(judge: Model, rows: pd.DataFrame, metric: str) -> Array:
    """A value for each row, whose mean is the metric."""
    nothing = np.empty(0)
    if judge.target:
        predictions, targets = rows[["prediction", "label"]].to_numpy().T
        return row_losses(predictions, nothing, targets, metric, None)
    if metric == "roc_auc":
        logs = rows[list(range(len(judge.classes)))].to_numpy()
        return row_losses(nothing, logs, _class_numbers(judge, rows["label"]), metric, None)
    if metric == "balanced_error":
        labels = pd.factorize(rows["label"])[0]
        return row_losses(np.where(rows["error"], -1, labels), nothing, labels, metric, None)
    return rows[metric].to_numpy(np.float64)


def _in_words(scores: dict[str, float]) -> str:
    return ", ".join(f"{METRICS[name].title} {METRICS[name].text(scores[name])}" for name in scores)


def _show_number_scores(rows: pd.DataFrame) -> None:
    predictions, targets = rows[["prediction", "label"]].to_numpy().T
    scores = regression_scores(predictions, targets, rows[["low", "high"]].to_numpy())
    held = scores.pop("coverage")
    say(f"{_in_words(scores)}. The {COVERAGE:.0%} intervals held {held:.1%} of the targets")


def _show_class_scores(scored: _Scored) -> None:
    model, rows = scored.model, scored.rows
    metrics = ["error", "balanced_error", *rows.filter(["cost", "log_loss"]).columns]
    say(_in_words({metric: _losses(model, rows, metric).mean() for metric in metrics}))
    is_known = _class_numbers(model, rows["label"]) >= 0
    known, classes = rows[is_known], _class_names(model)
    truth = _class_numbers(model, known["label"])
    confusion = confusion_matrix(truth, _class_numbers(model, known["prediction"]), len(classes))
    if _has_auc(model) and len(np.unique(truth)) > 1:
        ranking = ranking_scores(known[list(range(len(classes)))].to_numpy(), truth)
        line = _in_words(ranking)
        if "average_precision" in ranking:
            line += f" for class {classes[rarer_class(confusion.sum(axis=1))]!r}"
        say(line)
    show_classes(model.classes, confusion)
    for name, count in rows["label"][~is_known].value_counts().head().items():
        warn(f"{count:,} rows are of {name!r}, a class that the model lacks, and count as wrong")


def _cautions(scored: _Scored, other: _Scored, file: Path) -> Iterator[str]:
    path, model = scored.path, scored.model
    if model.card and model.card["data"]["source"] == file.name:
        yield (
            f"{path}: was trained on a file named {file.name}. If it learnt from these rows, "
            "the comparison flatters it"
        )
    names = _class_names(other.model)
    lacking = list(map(repr, names[_class_numbers(model, names) < 0]))
    if lacking and not model.target:
        yield f"{path}: lacks {listed(lacking)} of {other.path}'s classes, and gets such rows wrong"


def _comparison(new: _Scored, old: _Scored, group: str | None) -> tuple[list[str], list[str]]:
    """The lines to print, and any warning that the rows are too few."""
    from beliefbox.statistics import paired  # it needs SciPy, which the small install lacks

    model, deciding = new.model, _metric_of(new.model)
    ours, theirs = new.rows.align(old.rows, "inner", axis=0)
    if deciding == "roc_auc":  # a class that the model lacks has no probability to be ranked by
        is_known = _class_numbers(model, ours["label"]) >= 0
        ours, theirs = ours[is_known], theirs[is_known]
    lines = [f"\nAgainst {old.path}, on the same {len(ours):,} rows"]
    groups, count = ours["group"].to_numpy(), ours["group"].nunique()
    if count < len(ours):
        lines[0] += f", in {count:,} groups " + (f"by {group!r}" if group else "of identical rows")
    labels, differences = None if model.target else pd.factorize(ours["label"])[0], {}
    for name in dict.fromkeys([deciding, "mae" if model.target else "log_loss"]):
        losses, old_losses = _losses(model, ours, name), _losses(model, theirs, name)
        differences[name] = difference = paired.paired_difference(
            losses[None], old_losses[None], groups, 1, None, name, labels
        )
        metric = METRICS[name]
        change = _with_unit(metric.difference_text(difference.value, difference.margin), metric)
        lines.append(
            f"{metric.title} {metric.text(losses.mean())} against "
            f"{metric.text(old_losses.mean())}: {change} (95% interval)"
        )

    difference, metric = differences[deciding], METRICS[deciding]
    if difference.verdict == "tied":
        verdict = f"the two are tied by {metric.title}."
        if difference.detectable:
            size = _with_unit(metric.number(difference.detectable), metric)
            verdict += f" These rows could miss a difference of less than {size}."
        if "log_loss" in differences and differences["log_loss"].verdict != "tied":
            verdict += f" The probabilities of {new.path} are {differences['log_loss'].verdict}."
    else:
        advice = "Replace" if difference.verdict == "better" else "Keep"
        verdict = f"{new.path} is {difference.verdict} than {old.path} by {metric.title}."
        verdict += f" {advice} {old.path}."
    counts = {} if model.target else dict(ours["label"].value_counts())
    notice = paired.few_rows_notice(deciding, counts)
    return [*lines, f"Verdict: {verdict}"], [f"{notice} {paired.FOR_FEW_ROWS}"] if notice else []


def _with_unit(difference: str, metric: Metric) -> str:
    """The target's own unit has no name."""
    return difference if metric.in_target_units else f"{difference} {metric.unit}"
