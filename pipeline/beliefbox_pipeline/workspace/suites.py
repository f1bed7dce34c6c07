"""A suite: one experiment on many tables."""

import json
import re
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator

from beliefbox.core.settings import Finite, SettingError, Settings
from beliefbox.study.entries import Given, expanded, grid_points
from beliefbox.training.recipes import RECIPES, RecipeName
from beliefbox_pipeline.workspace.claims import MARGIN
from beliefbox_pipeline.workspace.data_settings import TABLE_SETS
from beliefbox_pipeline.workspace.paths import template

_MOST_TABLES = 1000
_OF_ONE_TABLE = ("costs", "handover", "delta_path", "label_curve", "sweep", "score_test", "paper")


class Suite(Settings):
    """Its other keys are an experiment's, and are checked when it is selected."""

    model_config = ConfigDict(extra="allow")

    #: One of TABLE_SETS, or files. Each is a path, or its own `data` settings.
    tables: Any
    #: Loaded while it is selected.
    plugins: list[str] = Field(default_factory=list)
    recipe: RecipeName | None = None
    #: What workspaces of format version 2 have for `recipe: table-1`.
    default_recipe: bool = False
    data: dict[str, Any] = Field(default_factory=dict)
    methods: dict[str, dict[str, Any]] = Field(min_length=1)
    margin: Annotated[Finite, Field(gt=0, lt=1)] = MARGIN
    about: str = ""

    @property
    def table_set(self) -> str | None:
        return self.tables if isinstance(self.tables, str) else None

    @property
    def holds_only_numbers(self) -> bool:
        """Other tables' columns are guessed, as `add` guesses them."""
        return (self.table_set or "").startswith("pmlb")

    @property
    def data_by_table(self) -> dict[str, dict[str, Any]]:
        listed = self.tables
        if name := self.table_set:
            files = json.loads((template() / "data" / "sources.json").read_bytes())[name]["files"]
            listed = [
                {"file": f"data/raw/{name}/{file}"} | about.get("table", {"label": "target"})
                for file, about in files.items()
            ]
        tables: dict[str, dict[str, Any]] = {}
        for table in listed:
            data = self.data | (table if isinstance(table, dict) else {"file": table})
            if not isinstance(data.get("file"), str):
                raise SettingError("tables", "each is a path, or settings with a `file`")
            stem = PurePath(data["file"]).name.partition(".")[0]
            name = re.sub(r"[^\w-]", "_", stem)[:64] or "table"
            if name.lower() in map(str.lower, tables):
                raise SettingError("tables", f"two files would be named {name}. Rename one")
            tables[name] = data | {"source": "table"}
        return tables

    def own_files(self, data: dict[str, Any]) -> list[str]:
        """The user's files that one table reads. A public table has none."""
        files = (data.get(key) for key in ("file", "test_file", "schema_file"))
        return [] if self.table_set else list(filter(None, files))

    @property
    def entries(self) -> dict[str, Given]:
        return grid_points(self.methods)

    def experiment_for(self, data: Given, rows: int = 1, columns: int = 1) -> Given:
        """An experiment's settings, with the recipe's for a table of this shape."""
        given = {"data": data, "pretrain": {}, "methods": self.entries} | (self.model_extra or {})
        name = "table-1" if self.default_recipe else self.recipe
        return expanded(given, RECIPES[name](rows, columns) if name else None)

    @model_validator(mode="after")
    def _lists_tables(self) -> "Suite":
        is_list = isinstance(self.tables, list) and 0 < len(self.tables) <= _MOST_TABLES
        given = [self.data, *(self.tables if is_list else ())]
        is_public = (self.table_set or "").startswith("regression-")
        if is_public or any(isinstance(data, dict) and "target" in data for data in given):
            raise SettingError(
                "tables",
                "a suite compares classifiers, so it takes no table with a `target`. Give each its "
                "own experiment, with `beliefbox add FILE --target COLUMN`",
            )
        if not (is_list or self.tables in TABLE_SETS):
            known = ", ".join(TABLE_SETS)
            raise SettingError("tables", f"should be {known}, or up to {_MOST_TABLES} files")
        if stray := [key for key in _OF_ONE_TABLE if key in (self.model_extra or {})]:
            raise SettingError(stray[0], "a suite has no such setting")
        return self
