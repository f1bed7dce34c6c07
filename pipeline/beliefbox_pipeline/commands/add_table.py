"""The settings with which `beliefbox add` reads a table."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.schema import Schema
from beliefbox.inputs.spelling import match_names
from beliefbox.inputs.splitting import has_few_patterns
from beliefbox.study.splits import FittedSplit
from beliefbox_pipeline.commands.add_request import Reading, Request, stored_path
from beliefbox_pipeline.commands.table_summary import describe_columns, describe_file
from beliefbox_pipeline.datasets.labels import marks_of_no_label
from beliefbox_pipeline.datasets.own_table import guess_columns, table_dataset
from beliefbox_pipeline.datasets.split_checks import check_split, dependence_within
from beliefbox_pipeline.readers.layout import is_numbered, names_number_columns
from beliefbox_pipeline.readers.reading import TableFile, open_table, require_columns
from beliefbox_pipeline.readers.workbook import naming_other_sheets
from beliefbox_pipeline.workspace.data_settings import DataSettings
from beliefbox_pipeline.workspace.paths import Workspace

_POSITION = re.compile(r"-?[0-9]{1,9}")
_ASKED = "as asked"


def read_table(workspace: Workspace, request: Request) -> Reading:
    if request.labels or request.size:
        raise BeliefboxError(f"{request.file}: is a table, and --labels and --size are for images")
    if request.group and request.time:
        raise BeliefboxError("split by --group or by --time, not by both")
    with naming_other_sheets(request.file, request.options.sheet):
        file = open_table(request.file, partial(_has_header, request), request.options)
        table = file.read_all()
        data, left_out = _data_settings(workspace, request, file, table)
        dataset = table_dataset(workspace.root, file, table, DataSettings.model_validate(data))
    counts = dataset.rows.labels.value_counts()
    if request.label and len(counts) > max(2, counts.sum() / 2):
        raise BeliefboxError(
            f"{request.file}, column {data['label']!r}: has {len(counts):,} different values in "
            f"{counts.sum():,} labelled rows, so it does not hold classes. Check --label"
        )
    if not (request.group or request.time) and has_few_patterns(dataset.rows.table):
        data["identical_rows"] = "apart"
    settings = DataSettings.model_validate(data)
    check_split(dataset, settings)
    # A clean test file gives true scores, but validation rows calibrate, so they too lie apart.
    dependence = dependence_within(dataset.rows, settings) if request.test else None
    if dependence and dependence.column:
        with suppress(BeliefboxError):  # as when the test file lacks that column
            apart = data | {dependence.kind: dependence.column}
            dataset = table_dataset(workspace.root, file, table, DataSettings.model_validate(apart))
            data = apart

    def describe(split: FittedSplit) -> None:
        describe_file(file, dataset.rows, data)
        describe_columns(split, data["text"], left_out)

    return Reading(dataset, data, describe)


def _has_header(request: Request, first: list[str], body: list[list[str]]) -> bool:
    if request.header is not None:
        return request.header
    given = request.predicted
    if given is None:
        return is_numbered(first) or names_number_columns(first, body) is not False
    if is_numbered(first) or not _POSITION.fullmatch(given):
        return True
    named = names_number_columns(first, body)
    if named:
        return True
    # Spectra have numbers for names, so the label column decides: its name is not a class.
    label = int(given) - (int(given) > 0)
    below = {cells[label] for cells in body if -len(cells) <= label < len(cells)}
    if named is False and (
        request.target or not below or first[label % len(first)] in {*below, ""}
    ):
        return False
    raise BeliefboxError(
        f"{request.file}: cannot tell whether the first row names the columns. "
        "Pass --header or --no-header"
    )


def _data_settings(
    workspace: Workspace, request: Request, file: TableFile, table: pd.DataFrame
) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings that read the file, and why each column was left out."""

    def column(given: str) -> str:
        if given not in file.names and _POSITION.fullmatch(given):
            position = int(given)
            if not 0 < abs(position) <= len(file.names):
                raise BeliefboxError(
                    f"{file.path}: has no column {given}. Positions run from 1 to {len(file.names)}"
                )
            return file.names[position - (position > 0)]
        names = match_names(file.names, [given])
        require_columns(file.path, names, [given])
        return file.names[names.index(given)]

    def columns(given: list[str] | None) -> list[str]:
        parts = ([value] if value in file.names else value.split(",") for value in given or ())
        return [column(name) for names in parts for name in names]

    given = {role: getattr(request, role) for role in ("label", "target", "group", "time")}
    roles = {role: column(name) for role, name in given.items() if name is not None}
    if len(set(roles.values())) < len(roles):
        raise BeliefboxError(f"{file.path}: the label cannot also be the --group or the --time")
    left_out, text = dict.fromkeys(columns(request.drop), _ASKED), columns(request.text)
    row_names = None if request.id is None else column(request.id)
    if row_names in left_out:
        del left_out[row_names]  # it is no input either way
    settled = {*roles.values(), *left_out, *text, row_names}
    schema = guess_columns(file, table, settled)
    dates = schema.dates
    time = roles.get("time")
    if time and time not in {*left_out, *text}:
        dates += Schema.infer(table[[time]]).dates
    text, left_out = text + schema.categories, left_out | schema.left_out
    optional = {
        "test_file": request.test and stored_path(workspace, request.test),
        "sheet": file.sheet,
        "decimal": request.options.decimal != "auto" and request.options.decimal,
        "encoding": request.options.encoding,
        "skip_rows": sorted(request.options.skipped_rows),
        "id": row_names,
        "unlabelled": "label" in roles and marks_of_no_label(table[roles["label"]]),
        "identical_rows": request.repeats_apart and "apart",
        "independent": request.independent,
        "dates": dates,
    }
    data = {"source": "table", "file": stored_path(workspace, request.file), **roles}
    settings: dict[str, Any] = data | {key: value for key, value in optional.items() if value}
    if request.options.skip_footer is not None:
        settings["skip_footer"] = request.options.skip_footer
    if request.options.day_first is not None:
        settings["day_first"] = request.options.day_first
    if file.layout and not file.layout.has_header:
        settings["header"] = False
    return settings | {"columns": file.names, "text": text, "drop": list(left_out)}, left_out
