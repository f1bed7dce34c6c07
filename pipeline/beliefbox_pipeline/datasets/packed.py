"""Opening packed files without trusting how large they unpack."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import ncompress

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError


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
def open_gzip(path: Path) -> Iterator[IO[bytes]]:
    try:
        with gzip.open(path) as stream:
            yield io.BufferedReader(_Bounded(stream, path), 2**20)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BeliefboxError(f"{path}: cut short, or not a gzip file ({error})") from None


def read_compress(path: Path) -> IO[bytes]:
    """A file packed by Unix `compress`."""
    unpacked = io.BytesIO()
    try:
        ncompress.decompress(path.read_bytes(), _Bounded(unpacked, path))
    except BeliefboxError:
        raise
    except ValueError as error:
        raise BeliefboxError(f"{path}: not a .Z file ({error})") from None
    unpacked.seek(0)
    return unpacked
