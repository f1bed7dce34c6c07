"""Writing files so that they appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

#: Ends the name of a file while it is written. No user's file is likely to have it.
PARTIAL = ".beliefbox.partial"


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which replaces `path` if the block ends without error.

    Close it within the block: Windows cannot rename an open file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # A fixed name, so that the next attempt overwrites what a killed one left.
    partial = path.with_name(path.name + PARTIAL)
    try:
        yield partial
        with partial.open("rb+") as stream:
            os.fsync(stream.fileno())
        partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def output_stream(path: Path) -> Iterator[IO[bytes]]:
    """An output that the user named. A link or a pipe is written through, and stays what it is."""
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
    elif path.is_symlink() or (path.exists() and path.stat().st_nlink > 1):
        with tempfile.TemporaryFile() as draft:  # a failure must keep what is there
            yield draft
            draft.seek(0)
            with path.open("wb") as stream:
                shutil.copyfileobj(draft, stream)
    else:
        with whole_file(path) as partial, partial.open("wb") as stream:
            yield stream


def write_whole(path: Path, content: bytes | str) -> None:
    with whole_file(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
