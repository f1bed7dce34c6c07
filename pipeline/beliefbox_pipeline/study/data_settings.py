"""An experiment's `data`: where its rows come from, and how they are read and split."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from beliefbox.core.settings import (
    Finite,
    Positive,
    Seed,
    Settings,
)
from beliefbox.inputs.encoding import Encoding
from beliefbox_pipeline.study.sources import SOURCES

Fraction = Annotated[Finite, Field(gt=0, lt=1)]


class SettingError(ValueError):
    """A problem with the setting `key`, which lies below the model that found it."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(cause)
        self.key = key


class TableSettings(Settings):
    """How to read a user's own table."""

    file: str | None = None
    test_file: str | None = None
    label: str | None = None
    header: bool = True
    sheet: str | None = None
    decimal: Literal["auto", ".", ","] = "auto"
    encoding: str | None = None
    #: The file's columns when it was added. Any other is named, and not used.
    columns: list[str] | None = None
    unlabelled: list[str] = Field(default_factory=list)
    text: list[str] = Field(default_factory=list)
    drop: list[str] = Field(default_factory=list)
    id: str | None = None
    group: str | None = None
    time: str | None = None
    #: Skip the check for rows that depend on each other, and for a test file that overlaps.
    independent: bool = False

    @property
    def files(self) -> list[str]:
        return list(filter(None, (self.file, self.test_file)))


class UsualClassSettings(Settings):
    name: str
    #: Of the class's training rows, which are not strange.
    share: Fraction = 0.99


class DataSettings(Encoding, TableSettings):
    source: str
    seed: Seed = 0
    fraction: Annotated[Finite, Field(gt=0, le=1)] = 1.0
    validation_fraction: Fraction = 0.1
    test_fraction: Fraction = 0.2
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    #: With folds: a sweep chose settings on the first fold's validation rows, so none is tested.
    tuned: bool = False
    validation_per_seed: bool = False
    identical_rows: Literal["together", "apart"] = "together"
    class_weights: Literal["none", "balanced"] = "none"
    class_factors: dict[str, Positive] = Field(default_factory=dict)
    usual_class: UsualClassSettings | None = None
    refit: bool = False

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
        if self.folds and self.has_test_set:
            raise SettingError("folds", "this data has test rows of its own, so it needs no folds")
        if self.group and self.time:
            raise SettingError("time", "split by group or by time, not by both")
        return self
