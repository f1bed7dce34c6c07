"""Opening what a user gives: a folder, or a file that is plain, gzipped or alone in a zip.

`beliefbox prepare` imports this module, so it must not import pandas.
"""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Annotated, Any, Literal

from typer import Option

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError

_RANGE = re.compile(r"\s*([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?\s*")
_MOST_SKIPPED = 10_000
_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "icon\r")
_MAX_LINE_CHARACTERS = 2**24
#: It comes with a table that was copied from Markdown.
CODE_FENCE = re.compile(r"```\w*\s*")


@dataclass(frozen=True)
class ReadOptions:
    """What a user may say about how to read a file, in every command that reads one."""

    sheet: Annotated[
        str | None, Option(help="The Excel sheet to read, if not the first with a table.")
    ] = None
    decimal: Annotated[
        Literal["auto", ".", ","], Option(help="The decimal mark of numbers in text files.")
    ] = "auto"
    encoding: Annotated[
        str | None, Option(help="A text file's encoding, such as cp1252 or utf-16.")
    ] = None
    skip_rows: Annotated[
        str | None, Option(help="Rows to leave out, by their numbers, such as 2 or 1-3,5.")
    ] = None
    #: If it is None, a row of totals is looked for.
    skip_footer: Annotated[
        int | None, Option(min=0, help="How many rows to leave out at the end of the file.")
    ] = None
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="How to read a date such as 01/02/2024."),
    ] = None

    @cached_property
    def skipped_rows(self) -> set[int]:
        numbers: set[int] = set()
        for part in self.skip_rows.split(",") if self.skip_rows else ():
            match = _RANGE.fullmatch(part)
            rows = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
            if not 0 < len(rows) <= _MOST_SKIPPED:
                raise BeliefboxError(
                    f"--skip-rows {self.skip_rows}: should list rows by their numbers from 1, as "
                    f"in 2 or 1-3,5, with at most {_MOST_SKIPPED:,} in a range"
                )
            numbers.update(rows)
        return numbers

    @property
    def skipped(self) -> str:
        """The rows that are left out, in words."""
        numbers = sorted(self.skipped_rows)
        parts = [f"row {number}" for number in numbers]
        if len(numbers) > 3:
            parts = [f"{len(numbers):,} rows from row {numbers[0]} to row {numbers[-1]}"]
        if footer := self.skip_footer:
            parts.append("its last row" if footer == 1 else f"its last {footer:,} rows")
        return " and ".join(parts)


def is_litter(name: str) -> bool:
    """File managers leave such files in any folder that they show."""
    return name.startswith(".") or name.lower() in _LITTER


def visible_files(folder: Path) -> list[Path]:
    """Those that a person sees, at any depth, from the folder. Its subfolders may be links."""
    paths: list[Path] = []
    for child in folder.iterdir():
        paths += child.rglob("*") if child.is_dir() else [child]
    names = (path.relative_to(folder) for path in paths if not path.is_dir())
    return sorted(name for name in names if not any(map(is_litter, name.parts)))


@contextmanager
def naming_damage(path: Path, fault: str, *errors: type[Exception]) -> Iterator[None]:
    """Turns the `errors` of a library that reads the file into one message."""
    try:
        yield
    except BeliefboxError:
        raise
    except errors as error:
        raise BeliefboxError(f"{path}: {fault} ({error})") from None


def table_suffix(path: Path) -> str:
    """The suffix of the table itself: .csv for t.csv.gz."""
    if path.suffix.lower() == ".zip":
        with _unpacking(path), zipfile.ZipFile(path) as archive:
            return PurePath(_only_member(path, archive)).suffix.lower()
    return (PurePath(path.stem) if path.suffix.lower() == ".gz" else path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """A stream of the table's own bytes. One that is read in pieces may be of any length."""
    suffix = path.suffix.lower()
    with _unpacking(path):
        if suffix == ".zip":
            check_unpacked_size(path, path)
            with zipfile.ZipFile(path) as archive, archive.open(_only_member(path, archive)) as one:
                yield one
        else:
            with gzip.open(path) if suffix == ".gz" else path.open("rb") as stream:
                yield stream


@contextmanager
def open_bounded(path: Path) -> Iterator[IO[bytes]]:
    """For a file that is read whole. It is refused once it has unpacked past the limit."""
    with open_bytes(path) as stream:
        yield io.BufferedReader(_Bounded(stream, path), 2**20)


def read_compress(path: Path) -> IO[bytes]:
    """A file packed by Unix `compress`."""
    import ncompress

    unpacked = io.BytesIO()
    with naming_damage(path, "not a .Z file", ValueError):
        ncompress.decompress(path.read_bytes(), _Bounded(unpacked, path))
    unpacked.seek(0)
    return unpacked


def seekable(path: Path) -> Path | IO[bytes]:
    """For a reader that jumps about in its file."""
    if path.suffix.lower() not in (".zip", ".gz"):
        return path
    with open_bounded(path) as stream:
        return io.BytesIO(stream.read())


def check_unpacked_size(path: Path, source: Path | IO[bytes]) -> None:
    with zipfile.ZipFile(source) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_limit(path, size, "unpacked bytes", limits.MAX_UNPACKED_BYTES)


def text_lines(
    path: Path, encoding: str | None, longest: int = _MAX_LINE_CHARACTERS
) -> Iterator[str]:
    try:
        with (
            open_bytes(path) as raw,
            io.TextIOWrapper(raw, encoding or "utf-8", newline="") as text,
        ):
            while line := text.readline(longest + 1):
                limits.check_limit(path, len(line), "characters in a line", longest)
                yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise BeliefboxError(
            f"{path}: is not {encoding or 'UTF-8'} text. Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16, or save it as “CSV UTF-8”"
        ) from None
    except LookupError:
        raise BeliefboxError(f"{path}: there is no text encoding {encoding!r}") from None


def unfenced(lines: Iterable[str]) -> Iterator[str]:
    """For a format in which no value spans lines. Elsewhere a fence may be part of a cell."""
    return ("\n" if CODE_FENCE.fullmatch(line) else line for line in lines)


class _Bounded(io.RawIOBase):
    """Passes bytes through, in either direction, up to the limit."""

    def __init__(self, stream: Any, path: Path) -> None:
        self._stream, self._path, self._count = stream, path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._counted(self._stream.readinto(buffer))

    def write(self, content: Any) -> int:
        return self._counted(self._stream.write(content))

    def _counted(self, count: int) -> int:
        self._count += count
        limits.check_limit(self._path, self._count, "unpacked bytes", limits.MAX_UNPACKED_BYTES)
        return count


def _unpacking(path: Path) -> AbstractContextManager[None]:
    kind = "gzip" if path.suffix.lower() == ".gz" else "zip"
    errors = (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError)
    return naming_damage(path, f"cut short, or not a {kind} file", *errors)


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    files = (member.filename for member in archive.infolist() if not member.is_dir())
    names = [name for name in files if not any(map(is_litter, name.split("/")))]
    if len(names) != 1:
        raise BeliefboxError(f"{path}: holds {len(names)} files, not one table. Unpack it first")
    return names[0]
