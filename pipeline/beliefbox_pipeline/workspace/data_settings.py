"""An experiment's `data`: where its rows come from, and how they are read and split."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, model_validator

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import Costs
from beliefbox.core.settings import SettingError, Settings
from beliefbox.study.settings import SplitSettings
from beliefbox_pipeline.readers.files import ReadOptions

# A schema file's words for the settings that list columns. A later one overrules an earlier one.
_LISTS = {"number": "columns", "date": "dates", "text": "text", "drop": "drop"}
#: A width and a height.
SIZE = "[1-9][0-9]{0,5}x[1-9][0-9]{0,5}"


@dataclass(frozen=True)
class Source:
    #: Data settings that suit it, unless the experiment says otherwise.
    defaults: dict[str, Any] = field(default_factory=dict)
    costs: Costs | None = None


# The paper keeps KDD's 41 columns as 41 inputs, so the three text columns are not one-hot.
_KDD = Source(
    {"scaling": "minmax", "categories": "ordinal"},
    costs=[[0, 1, 2, 2, 2], [1, 0, 2, 2, 2], [2, 1, 0, 2, 2], [3, 2, 2, 0, 2], [4, 2, 2, 2, 0]],
)

SOURCES = {
    "digits": Source({"scaling": "global", "validation_fraction": 0.15}),
    "mnist": Source({"scaling": "global"}),
    "kdd99-10pct": _KDD,
    "kdd99": _KDD,
    "isolet": Source({"scaling": "global"}),
}
#: Sets of tables for suites. The manifest lists their files.
TABLE_SETS = ("pmlb-tuning", "pmlb-judging", "mixed-tuning", "mixed-judging")


class TableSettings(Settings):
    """How to read a user's own table."""

    file: str | None = Field(
        None,
        description="The path of the table, or the images, from the workspace. It is required.",
    )
    test_file: str | None = Field(None, description="The path of the test rows or images.")
    label: str | None = Field(
        None,
        description="The class column. Without it or a `target`, only the columns are learnt.",
    )
    target: str | None = Field(
        None, description="In place of `label`, the name of a column of numbers to predict."
    )
    header: bool = Field(
        True, description="Without a header, the columns are `column_1`, `column_2` and so on."
    )
    sheet: str | None = Field(
        None, description="The Excel sheet. By default it is the first visible one with a table."
    )
    decimal: Literal["auto", ".", ","] = Field("auto", description="The decimal mark.")
    encoding: str | None = Field(
        None, description="A text file's encoding, by Python's name for it, if it is not UTF-8."
    )
    skip_rows: list[PositiveInt] = Field(
        [], description="Rows of the file and the test file to leave out, by their numbers from 1."
    )
    skip_footer: int | None = Field(
        None,
        ge=0,
        description="How many rows to leave out at the end of the file and the test file. "
        "By default a last row is left out if it holds its columns' sums.",
    )
    columns: list[str] | None = Field(
        None,
        description="The file's columns when it was added. Any other is named in a warning and is "
        "not used, unless it is under `text`.",
    )
    schema_file: str | None = Field(
        None,
        description="For a wide table, the path of a JSON file that gives each column as `number`, "
        "`text`, `date` or `drop`. It adds to `columns`, `text`, `dates` and `drop`.",
    )
    unlabelled: list[str] = Field(
        [], description="Labels that mark an unlabelled row, as an empty one does."
    )
    text: list[str] = Field(
        [],
        description="The columns of categories. All others must hold numbers or durations, "
        "or be under `dates`. Listing the label makes each value, as it is written, a class.",
    )
    dates: list[str] = Field(
        [], description="The columns of dates. Listing the `time` column makes it an input too."
    )
    day_first: bool | None = Field(
        None, description="Whether 01/02/2024 is in February. By default the other dates tell."
    )
    drop: list[str] = Field([], description="Columns to leave out.")
    id: str | None = Field(
        None,
        description="A column that names the rows in the report, in place of their numbers. It is "
        "no input. If it is also under `drop`, it is only left out.",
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
    def read_options(self) -> ReadOptions:
        skipped = ",".join(map(str, self.skip_rows))
        return ReadOptions(
            self.sheet, self.decimal, self.encoding, skipped, self.skip_footer, self.day_first
        )

    @property
    def predicted(self) -> str | None:
        return self.label or self.target

    @property
    def shown_id(self) -> str | None:
        """Nothing of a dropped column is stored, and `add` used to guess an `id` among those."""
        return None if self.id in self.drop else self.id

    @property
    def roles(self) -> list[str]:
        """The columns that label or split the rows."""
        return list(filter(None, (self.predicted, self.group, self.time)))

    @property
    def listed(self) -> list[str]:
        """The columns whose part the settings give."""
        return [*self.roles, *self.text, *self.dates, *self.drop, *filter(None, [self.id])]


class ImageSettings(Settings):
    """How to read a user's own images."""

    labels_file: str | None = Field(None, description="The path of an array's labels.")
    size: Annotated[str, Field(pattern=f"^{SIZE}$")] | None = Field(
        None,
        description="The width and height that every image is resized to, as in `32x24`. By "
        "default, images of one size keep it up to 4,096 pixels, and others get up to 1,024.",
    )

    @property
    def height_and_width(self) -> tuple[int, int] | None:
        width, _, height = (self.size or "").partition("x")
        return (int(height), int(width)) if self.size else None


#: The sources that are a user's own, each with the settings that only such sources have.
_OWN_SOURCES = {
    "table": set(TableSettings.model_fields),
    "images": {"file", "test_file", *ImageSettings.model_fields},
}


class DataSettings(SplitSettings, TableSettings, ImageSettings):
    source: str = Field(
        description=f"`table` or `images` for your own, or one of {', '.join(SOURCES)}."
    )

    @property
    def files(self) -> list[str]:
        paths = (self.file, self.test_file, self.labels_file, self.schema_file)
        return list(dict.fromkeys(filter(None, paths)))

    @property
    def has_test_set(self) -> bool:
        return bool(self.test_file) or self.source not in (*_OWN_SOURCES, "digits")

    @model_validator(mode="before")
    @classmethod
    def _take_the_defaults_of_the_source(cls, given: Any) -> Any:
        source = SOURCES.get(str(given.get("source"))) if isinstance(given, dict) else None
        return {**source.defaults, **given} if source else given

    @model_validator(mode="after")
    def _suits_the_source(self) -> "DataSettings":
        if self.source not in (known := [*SOURCES, *_OWN_SOURCES]):
            raise SettingError("source", f"{self.source!r} is not one of {', '.join(known)}")
        if self.source in _OWN_SOURCES and not self.file:
            raise SettingError("file", f"this setting is required for `source: {self.source}`")
        others = self.model_fields_set - _OWN_SOURCES.get(self.source, set())
        for source, keys in _OWN_SOURCES.items():
            if stray := sorted(others & keys):
                raise SettingError(stray[0], f"only `source: {source}` has this setting")
        if not self.validation_fraction:
            raise SettingError("validation_fraction", "should be greater than 0 (found 0)")
        if self.folds and self.has_test_set:
            raise SettingError("folds", "this data has test rows of its own, so it needs no folds")
        if self.target and (self.label or self.class_factors or self.usual_class):
            raise SettingError("target", "is a number, so it takes no label or setting of classes")
        if self.group and self.time:
            raise SettingError("time", "split by group or by time, not by both")
        return self


def take_schema(data: dict[str, Any]) -> str:
    """Remove the lists of columns from an experiment's `data`, and return them as a schema file."""
    kinds = {name: kind for kind, key in _LISTS.items() for name in data.pop(key, ())}
    return json.dumps(kinds, indent=0, ensure_ascii=False) + "\n"


def with_schema_file(root: Path, settings: DataSettings) -> DataSettings:
    """With its schema file's columns in its lists, but for those that it lists itself."""
    if settings.schema_file is None:
        return settings
    path = root / settings.schema_file
    try:
        kinds = json.loads(path.read_bytes())
    except ValueError as error:
        raise BeliefboxError(f"{path}: cannot be read as JSON ({error})") from None
    if not isinstance(kinds, dict):
        raise BeliefboxError(f'{path}: should give each column\'s kind, as in {{"load": "number"}}')
    lists = {key: list(getattr(settings, key) or ()) for key in _LISTS.values()}
    listed = {name for names in lists.values() for name in names}
    for name, kind in kinds.items():
        if not isinstance(kind, str) or kind not in _LISTS:
            raise BeliefboxError(f"{path}, column {name!r}: should be one of {', '.join(_LISTS)}")
        if name not in listed:
            lists[_LISTS[kind]].append(name)
    return settings.model_copy(update=lists)
