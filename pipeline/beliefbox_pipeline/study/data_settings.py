"""An experiment's `data`: where its rows come from, and how they are read and split."""

from typing import Any, Literal

from pydantic import Field, model_validator

from beliefbox.core.settings import SettingError, Settings
from beliefbox.study.split_settings import SplitSettings
from beliefbox_pipeline.study.sources import SOURCES


class TableSettings(Settings):
    """How to read a user's own table."""

    file: str | None = Field(
        None, description="The table's path from the workspace. It is required."
    )
    test_file: str | None = Field(None, description="The path of a table of test rows.")
    label: str | None = Field(None, description="The name of the class column. It is required.")
    header: bool = Field(
        True, description="Without a header, the columns are `column_1`, `column_2` and so on."
    )
    sheet: str | None = Field(
        None, description="The Excel sheet. By default it is the first visible one."
    )
    decimal: Literal["auto", ".", ","] = Field("auto", description="The decimal mark.")
    encoding: str | None = Field(
        None, description="A text file's encoding, by Python's name for it, if it is not UTF-8."
    )
    columns: list[str] | None = Field(
        None,
        description="The file's columns when it was added. Any other is named in a warning and is "
        "not used, unless it is under `text`.",
    )
    unlabelled: list[str] = Field(
        [], description="Labels that mark an unlabelled row, as an empty one does."
    )
    text: list[str] = Field(
        [],
        description="The columns of categories. All others must hold numbers. Listing the label "
        "says that its numbers are classes.",
    )
    drop: list[str] = Field([], description="Columns to leave out.")
    id: str | None = Field(
        None, description="A column that names the rows in `wrong_rows.csv`. It is not an input."
    )
    group: str | None = Field(
        None, description="Rows that share this column's value stay on one side of each split."
    )
    time: str | None = Field(None, description="The latest rows by this column are held out.")
    independent: bool = Field(
        False,
        description="Do not check for rows that depend on each other, or for a test file that "
        "overlaps the training file.",
    )

    @property
    def files(self) -> list[str]:
        return list(filter(None, (self.file, self.test_file)))


class DataSettings(SplitSettings, TableSettings):
    source: str = Field(description=f"`table` for your own file, or one of {', '.join(SOURCES)}.")

    @property
    def has_test_set(self) -> bool:
        return bool(self.test_file) or self.source not in ("table", "digits")

    @model_validator(mode="before")
    @classmethod
    def _take_the_defaults_of_the_source(cls, given: Any) -> Any:
        source = SOURCES.get(str(given.get("source"))) if isinstance(given, dict) else None
        return {**source.defaults, **given} if source else given

    @model_validator(mode="after")
    def _suits_the_source(self) -> "DataSettings":
        if self.source == "table":
            for key in ("file", "label"):
                if not getattr(self, key):
                    raise SettingError(key, "this setting is required for a table")
        elif self.source not in SOURCES:
            known = ", ".join([*SOURCES, "table"])
            raise SettingError("source", f"{self.source!r} is not one of {known}")
        elif stray := sorted(self.model_fields_set & set(TableSettings.model_fields)):
            raise SettingError(stray[0], "only `source: table` has this setting")
        if not self.validation_fraction:
            raise SettingError("validation_fraction", "should be greater than 0 (found 0)")
        if self.folds and self.has_test_set:
            raise SettingError("folds", "this data has test rows of its own, so it needs no folds")
        if self.group and self.time:
            raise SettingError("time", "split by group or by time, not by both")
        return self
