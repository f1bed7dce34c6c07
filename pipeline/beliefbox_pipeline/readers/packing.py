"""A file's bytes and lines, whether it is plain, gzipped or alone in a zip."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, Any

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError

_MAX_LINE_CHARACTERS = 2**24
#: It comes with a table that was copied from Markdown.
CODE_FENCE = re.compile(r"```\w*\s*")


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
    try:
        ncompress.decompress(path.read_bytes(), _Bounded(unpacked, path))
    except BeliefboxError:
        raise
    except ValueError as error:
        raise BeliefboxError(f"{path}: not a .Z file ({error})") from None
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


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, EOFError, zlib.error, RuntimeError) as error:
        kind = "gzip" if path.suffix.lower() == ".gz" else "zip"
        raise BeliefboxError(f"{path}: cut short, or not a {kind} file ({error})") from None


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    # macOS adds hidden files of its own.
    names = [name for name in archive.namelist() if name[-1:] != "/" and "/." not in f"/{name}"]
    if len(names) != 1:
        raise BeliefboxError(f"{path}: holds {len(names)} files, not one table. Unpack it first")
    return names[0]
