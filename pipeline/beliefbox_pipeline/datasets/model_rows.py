"""Streaming a user's file as a model's inputs, read as its training table was."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from beliefbox.core.errors import BeliefboxError, in_file
from beliefbox.inputs.preprocessing import TableReading, check_columns
from beliefbox.inputs.unusual import BatchCheck, UnusualCounts
from beliefbox.trained.model import Model
from beliefbox_pipeline.datasets.labels import known_labels, require_a_known_class
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.readers.images import holds_images, require_labels
from beliefbox_pipeline.readers.layout import is_numbered, position_name
from beliefbox_pipeline.readers.reading import open_table, require_columns
from beliefbox_pipeline.readers.workbook import naming_other_sheets


@dataclass(frozen=True)
class Chunk:
    """Some rows of the file. All parts are indexed by row number."""

    #: What `Model.predict_proba` takes.
    inputs: pd.DataFrame
    #: Every column, as the file holds it.
    raw: pd.DataFrame
    #: Of the rows that have one: a target, or a class as `str` spells the model's.
    labels: "pd.Series[Any] | None"
    #: If it is asked for and the file is Parquet, every column in its own type.
    stored: pd.DataFrame | None


class ModelRows:
    """Iterate over it once. `notices` is complete after that."""

    def __init__(
        self,
        model: Model,
        path: Path,
        options: ReadOptions,
        label: str | None = None,
        keep: Sequence[str] = (),
        check_inputs: bool = True,
        may_be_empty: bool = False,
        stored: bool = False,
    ) -> None:
        """The file must have the column `label`, and those in `keep`."""
        self._model, self._label = model, label
        self._unusual = UnusualCounts(model.expected_inputs)
        self._check = BatchCheck(model.expected_inputs, may_be_empty) if check_inputs else None
        needed, usual = model.preprocessing.names, model.schema.reading
        extra = [*keep, *([label] if label else [])]
        self._used = [*needed, *extra]
        by_position = all(name.startswith(position_name(0)[:-1]) for name in needed)

        def has_header(first: list[str], _: object) -> bool:
            return not by_position or is_numbered(first) or bool({*first} & {*needed})

        with naming_other_sheets(path, options.sheet):
            file = open_table(path, has_header, options, usual, needed, keep_empty=True)
            self._file = file.with_names(needed).with_names(self._used)
            self._stored = file.stored if stored else None
            #: The file's own spelling of each name that was matched to the model's.
            self.headers = {
                k: v for k, v in zip(self._file.names, file.names, strict=True) if k != v
            }
            #: The names of the columns of `Chunk.raw`.
            self.names = self._placed_names() if by_position else self._file.names
            with in_file(path):
                check_columns(model.schema.needed, set(self.names))
            if label and usual.images and holds_images(path):
                require_labels(path, self.names)
            require_columns(path, [*self.names, *self.headers.values()], extra)

    def __iter__(self) -> Iterator[Chunk]:
        """The whole file is checked before its last chunk, so a short one gives no row at all."""
        chunks = self._chunks()
        last = next(chunks)
        for chunk in chunks:
            yield last
            last = chunk
        if self._check:
            with in_file(self._file.path):
                self._check.refuse_faults("pass --no-check-inputs")
        yield last

    def _chunks(self) -> Iterator[Chunk]:
        file, model, label = self._file, self._model, self._label
        present, classes = set(self.names), list(map(str, model.classes))
        rows, labelled, seen = 0, 0, set[str]()
        for chunk in file.chunks:
            raw = chunk.set_axis(self.names, axis=1)
            file.require_saved_values(raw, [name for name in self._used if name in present])
            inputs = model.schema.read(raw, file.reader)
            with in_file(file.path):
                self._unusual.count(inputs)
            if self._check:
                self._check.add(inputs)
            labels: pd.Series[Any] | None = None
            if label and model.target:
                labels = pd.Series(file.reader.numbers(raw, [label])[label], raw.index).dropna()
                labelled += len(labels)
            elif label:
                labels = known_labels(raw[label], classes)
                labels = labels[labels != ""]
                seen.update(labels.unique())
            rows += len(raw)
            stored = next(self._stored).set_axis(self.names, axis=1) if self._stored else None
            yield Chunk(inputs, raw, labels, stored)
        if not rows:
            raise BeliefboxError(f"{file.path}: has no rows")
        if label and model.target and not labelled:
            raise BeliefboxError(f"{file.path}, column {label!r}: has no number to score")
        if label and not model.target:
            require_a_known_class(file.path, label, seen, classes)

    @property
    def reading(self) -> TableReading:
        """The file's decimal mark, order of day and month and zone, as far as it has been read."""
        return self._file.reader.reading()

    def name_of(self, header: str) -> str:
        """The name in `Chunk.raw` of a column that may be given in the file's own spelling."""
        return next((name for name, spelt in self.headers.items() if spelt == header), header)

    def notices(self) -> list[str]:
        return [*self._file.notices(), *self._unusual.notices()]

    def _placed_names(self) -> list[str]:
        """The file's columns, for a model that knows them by position."""
        file, needed = self._file, self._model.preprocessing.names
        if not file.layout or (file.layout.has_header and {*file.names} & {*needed}):
            return file.names
        places = [position_name(place) for place in range(1, len(file.names) + 1)]
        if len(places) > len(needed) and places[: len(needed)] != needed:
            file.layout.notices.append(
                f"{file.path} has no header, so its columns are taken to lie as they did in "
                "training, the label's too"
            )
        return needed if len(places) == len(needed) else places
