"""Writes the tables of docs/settings.md from the settings' declarations."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from beliefbox.core.settings import (
    DescentSettings,
    MethodSettings,
    PretrainSettings,
    allowed_values,
)
from beliefbox.methods import BUILT_IN, settings_read_by
from beliefbox.study.entries import EntrySettings
from beliefbox.study.settings import UsualClassSettings
from beliefbox.training.recipes import default_recipe
from beliefbox_pipeline.workspace.data_settings import DataSettings, ImageSettings, TableSettings
from beliefbox_pipeline.workspace.params import DeltaPath, Experiment, LabelCurve, SweepSettings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
RECIPE = default_recipe("classes")
#: Each setting's cells, by their headings.
Rows = dict[str, dict[str, str]]


def rows_of(model: type[BaseModel], recipe: dict[str, Any] | None = None) -> Rows:
    """With a column for the recipe's values, if it is given."""
    rows = {}
    for name, values in allowed_values(model).items():
        field = model.model_fields[name]
        values = values.replace('"', "`")
        row = {
            "Key": f"`{name}`",
            "Values": values.replace(" or ", ", ", max(values.count(" or ") - 1, 0)),
            "Default": "required" if field.is_required() else shown(field.default),
        }
        if recipe is not None:
            row[f"In `{RECIPE.name}`"] = shown(recipe.get(name))
        row["Meaning"] = field.description or ""
        if model is MethodSettings:
            readers = [f"`{method}`" for method in BUILT_IN if name in settings_read_by(method)]
            if len(readers) < len(BUILT_IN):
                row["Meaning"] += f" Read by {', '.join(readers)}."
        rows[name] = row
    return rows


def without(rows: Rows, *models: type[BaseModel]) -> Rows:
    names = {name for model in models for name in model.model_fields}
    return {name: row for name, row in rows.items() if name not in names}


def of_both(pretrain: Rows, methods: Rows) -> Rows:
    """The settings of every phase, with pretraining's value first where the two differ."""
    rows = {}
    for name in DescentSettings.model_fields:
        first, second = pretrain[name], methods[name]
        rows[name] = dict(second)
        rows[name]["Meaning"] = second["Meaning"].replace("Read by", "Read by pretraining,")
        for heading in ("Default", f"In `{RECIPE.name}`"):
            values = (first[heading] or first["Default"], second[heading] or second["Default"])
            if values[0] != values[1]:
                rows[name][heading] = ", ".join(values)
    rows["epochs"]["Meaning"] = "The number of epochs for each RBM, or on the labelled rows."
    return rows


def table(rows: Rows) -> str:
    headings = list(next(iter(rows.values())))
    lines = [f"| {' | '.join(row.values())} |" for row in rows.values()]
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines, ""])


def shown(value: Any) -> str:
    is_plain = isinstance(value, bool | int | float) or (isinstance(value, str | list) and value)
    return f"`{json.dumps(value).strip(chr(34))}`" if is_plain else ""


def page() -> str:
    of_methods = {}
    for method in ("dbn-loss", "bl", "ffn-dbn"):
        of_methods.update(RECIPE.settings_of(method))
    pretrain = rows_of(PretrainSettings, RECIPE.pretrain.given)
    methods = rows_of(MethodSettings, of_methods)
    tables = {
        "experiment": rows_of(Experiment, RECIPE.values),
        "phases": of_both(pretrain, methods),
        "pretrain": without(pretrain, DescentSettings),
        "methods": without(methods, DescentSettings),
        "entry": without(rows_of(EntrySettings), MethodSettings),
        "data": without(rows_of(DataSettings, RECIPE.encoding.given), TableSettings, ImageSettings),
        "usual_class": rows_of(UsualClassSettings),
        "table": rows_of(TableSettings),
        "images": rows_of(ImageSettings),
        "delta_path": rows_of(DeltaPath),
        "label_curve": rows_of(LabelCurve),
        "sweep": rows_of(SweepSettings),
    }
    marked = r"(<!-- tools/settings_page.py: (\w+) -->\n\n)(?:\|.*\n)*"
    return re.sub(marked, lambda match: match[1] + table(tables[match[2]]), PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
