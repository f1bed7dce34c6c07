"""Matching a file's header to the names that an experiment or a model knows."""

from collections.abc import Sequence
from dataclasses import replace

from beliefbox.inputs.spelling import match_names
from beliefbox_pipeline.tables.reading import TableFile


def with_names(file: TableFile, wanted: Sequence[str]) -> TableFile:
    """The file, with the names that differ only in case or padding spelt as they are wanted."""
    names = match_names(file.names, wanted)
    return replace(file, names=names, chunks=(each.set_axis(names, axis=1) for each in file.chunks))
