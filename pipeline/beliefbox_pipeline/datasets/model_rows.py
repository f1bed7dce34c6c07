"""Streaming a user's file as a model's inputs, read as its training table was."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.batch_check import BatchCheck
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.inputs.unusual import UnusualCounts
from beliefbox.trained.model import Model
from beliefbox_pipeline.datasets.labels import known_labels, require_a_known_class
from beliefbox_pipeline.tables.layout import is_numbered, position_name
from beliefbox_pipeline.tables.reading import open_table, require_columns
from beliefbox_pipeline.tables.typed import as_text
from beliefbox_pipeline.tables.workbook import naming_other_sheets


@dataclass(frozen=True)
class Chunk:
    """Some rows of the file. All three are indexed by row number."""

    #: What `Model.predict_proba` takes.
    inputs: pd.DataFrame
    #: Every column, as the file holds it.
    raw: pd.DataFrame
    #: Spelt as `str` spells the model's classes, with "" for an unlabelled row.
    labels: "pd.Series[str] | None"


class ModelRows:
    """Iterate over it once. `notices` is complete after that."""

    def __init__(
        self,
        model: Model,
        path: Path,
        sheet: str | None = None,
        decimal: str = "auto",
        encoding: str | None = None,
        label: str | None = None,
        keep: Sequence[str] = (),
        check_inputs: bool = True,
    ) -> None:
        """The file must have the column `label`, and those in `keep`."""
        self._fitted, self._classes = model.preprocessing, list(map(str, model.classes))
        self._label, self._unusual = label, UnusualCounts(model.expected_inputs)
        self._check = BatchCheck(model.expected_inputs) if check_inputs else None
        needed, usual = self._fitted.names, self._fitted.reading or TableReading()
        extra = [*keep, *([label] if label else [])]
        self._used = [*needed, *extra]
        by_position = all(name.startswith(position_name(0)[:-1]) for name in needed)

        def has_header(first: list[str], _: object) -> bool:
            return not by_position or is_numbered(first) or bool({*first} & {*needed})

        with naming_other_sheets(path, sheet):
            self._file = open_table(
                path, has_header, sheet, decimal, encoding, usual, needed, keep_empty=True
            )
            #: The names of the columns of `Chunk.raw`.
            self.names = self._placed_names() if by_position else self._file.names
            try:
                self._fitted.check_columns(set(self.names))
            except BeliefboxError as error:
                raise BeliefboxError(f"{path}: {error}") from None
            require_columns(path, self.names, extra)

    def __iter__(self) -> Iterator[Chunk]:
        """The whole file is checked before its last chunk, so a short one gives no row at all."""
        chunks = self._chunks()
        last = next(chunks)
        for chunk in chunks:
            yield last
            last = chunk
        try:
            if self._check:
                self._check.refuse_faults("pass --no-check-inputs")
        except BeliefboxError as error:
            raise BeliefboxError(f"{self._file.path}: {error}") from None
        yield last

    def _chunks(self) -> Iterator[Chunk]:
        file, columns, rows, found = self._file, self._fitted.columns, 0, set[str]()
        numeric = [column.name for column in columns if column.kind == "number"]
        for chunk in file.chunks:
            raw = chunk.set_axis(self.names, axis=1)
            file.require_saved_values(raw, self._used)
            text = {c.name: as_text(raw[c.name]) for c in columns if c.kind == "category"}
            inputs = pd.DataFrame({**file.numbers.read(raw, numeric), **text}, raw.index)
            try:
                self._unusual.count(inputs)
            except BeliefboxError as error:
                raise BeliefboxError(f"{file.path}: {error}") from None
            if self._check:
                self._check.add(inputs)
            labels = known_labels(raw[self._label], self._classes) if self._label else None
            if labels is not None:
                found.update(labels.unique())
            rows += len(raw)
            yield Chunk(inputs, raw, labels)
        if not rows:
            raise BeliefboxError(f"{file.path}: has no rows")
        if self._label:
            require_a_known_class(file.path, self._label, found - {""}, self._classes)

    def notices(self) -> list[str]:
        return [*self._file.notices(), *self._unusual.notices()]

    def _placed_names(self) -> list[str]:
        """The file's columns, for a model that knows them by position."""
        file, needed = self._file, self._fitted.names
        if not file.layout or (file.layout.has_header and {*file.names} & {*needed}):
            return file.names
        places = [position_name(place) for place in range(1, len(file.names) + 1)]
        if len(places) > len(needed) and places[: len(needed)] != needed:
            file.layout.notices.append(
                f"{file.path} has no header, so its columns are taken to lie as they did in "
                "training, the label's too"
            )
        return needed if len(places) == len(needed) else places
