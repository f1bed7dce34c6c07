"""Fetching a public data set's files, from a mirror or their publishers, by checksum."""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

import pooch
import requests
import typer
from pydantic import Field, TypeAdapter, ValidationError
from rich.progress import Progress

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import file_digest, write_whole
from beliefbox.core.settings import Settings, first_problem
from beliefbox_pipeline.terminal import Bar, progress, say, warn
from beliefbox_pipeline.workspace.data_settings import SOURCES, TABLE_SETS
from beliefbox_pipeline.workspace.paths import Workspace, template

_RETRIES = 2
_TIMEOUT_SECONDS = 20
_FileName = Annotated[str, Field(pattern=r"^\w[\w.+-]*$")]
_Checksum = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class _File(Settings):
    sha256: _Checksum
    addresses: list[str]
    #: For a suite's table, its label and the columns to drop.
    table: dict[str, Any] | None = None


class _Archive(Settings):
    sha256: _Checksum
    address: str


class _Entry(Settings):
    #: Where a mirror keeps the files.
    folder: _FileName
    files: dict[_FileName, _File]
    #: A zip file that holds them all, as a last resort.
    archive: _Archive | None = None


class _UnavailableError(Exception):
    """One place could not supply a file."""


def download(
    workspace: Workspace,
    source: Annotated[str, typer.Argument(help="A name in data/sources.json, such as mnist.")],
) -> None:
    """Fetch a public data set and check its checksums."""
    entry = _manifest_entry(workspace, source)
    folder, scratch = workspace.raw(source), workspace.scratch / "downloads" / source
    pooch.get_logger().setLevel("ERROR")
    with workspace.only_one(f"download.{source}"), progress() as bars, _emptied(scratch):
        folder.mkdir(parents=True, exist_ok=True)
        for name, file in entry.files.items():
            if (folder / name).is_file():
                checksum = file_digest(folder / name)
                if checksum == file.sha256:
                    continue
                # It may be one that the user supplied, so it is kept, outside the stage's folder.
                aside = folder.parent / f"{name}.wrong-{checksum[:8]}"
                (folder / name).replace(aside)
                warn(f"{folder / name} has the wrong checksum, and is now {aside}")
            _obtain(entry, name, folder, scratch, bars).replace(folder / name)
            say(f"Fetched {folder / name}")
        sums = "".join(f"{file.sha256}  {name}\n" for name, file in entry.files.items())
        write_whole(folder / "SHA256SUMS", sums)


def _manifest_entry(workspace: Workspace, source: str) -> _Entry:
    try:
        manifest = TypeAdapter(dict[str, _Entry]).validate_json(workspace.manifest.read_bytes())
    except ValidationError as error:
        raise BeliefboxError(f"{workspace.manifest}: {': '.join(first_problem(error))}") from None
    if source in TABLE_SETS and source not in manifest:  # format version 1 lacks them
        return _manifest_entry(Workspace(template()), source)
    known = [name for name in (*SOURCES, *TABLE_SETS) if name in manifest]
    if source not in known:
        raise BeliefboxError(f"there is no source {source!r}. There are: {', '.join(known)}")
    return manifest[source]


def _obtain(entry: _Entry, name: str, folder: Path, scratch: Path, bars: Progress) -> Path:
    file, failures = entry.files[name], []
    archive = [entry.archive.address] if entry.archive else []
    for place in (*_mirror_places(entry.folder, name), *file.addresses, *archive):
        try:
            if entry.archive and place in archive:
                packed = _fetch(place, scratch / "archive.zip", entry.archive.sha256, bars)
                with zipfile.ZipFile(packed) as members:
                    size = members.getinfo(name).file_size
                    limits.check_limit(place, size, "unpacked bytes", limits.MAX_UNPACKED_BYTES)
                    member = members.extract(name, scratch / "unpacked")
                return _fetch(member, scratch / name, file.sha256, bars)
            return _fetch(place, scratch / name, file.sha256, bars)
        except _UnavailableError as failure:
            failures.append(f"\n  {place}: {failure}")
    raise BeliefboxError(
        f"could not get {name}:{''.join(failures)}\nTo supply it by hand, save it as "
        f"{folder / name}, or in a folder named by BELIEFBOX_MIRROR. Its SHA-256 is {file.sha256}"
    )


def _mirror_places(folder: str, name: str) -> list[str]:
    mirror = os.environ.get("BELIEFBOX_MIRROR", "")
    if mirror.startswith("file:"):
        mirror = url2pathname(urlsplit(mirror).path)
    if _is_address(mirror):
        return [f"{mirror.rstrip('/')}/{folder}/{quote(name)}"]
    if not mirror:
        return []
    flat = Path(mirror).expanduser() / name
    return [str(flat if flat.is_file() else flat.parent / folder / name)]


def _is_address(place: str) -> bool:
    return place.startswith(("http://", "https://"))


def _fetch(place: str, target: Path, sha256: str, bars: Progress) -> Path:
    if not _is_address(place):
        if not Path(place).is_file():
            raise _UnavailableError("no such file")
        if file_digest(Path(place)) != sha256:
            raise _UnavailableError("wrong checksum")
        return shutil.copyfile(place, target)
    fetcher = pooch.create(
        target.parent,
        base_url="",
        registry={target.name: f"sha256:{sha256}"},
        urls={target.name: place},
        retry_if_failed=_RETRIES,
    )
    try:
        return Path(fetcher.fetch(target.name, downloader=partial(_stream, target.name, bars)))
    except requests.HTTPError as error:
        raise _UnavailableError(str(error).partition(" for url")[0]) from None
    except requests.RequestException:
        raise _UnavailableError("no answer, or the connection broke") from None
    except ValueError:
        raise _UnavailableError("wrong checksum") from None


def _stream(title: str, bars: Progress, address: str, output: str, _: object) -> None:
    """Pooch's own downloader would go on for as long as a server sends."""
    with (
        requests.get(address, stream=True, timeout=_TIMEOUT_SECONDS) as response,
        Path(output).open("wb") as file,
        closing(Bar(bars, title, total=None)) as bar,
    ):
        response.raise_for_status()
        total, most = int(response.headers.get("content-length", 0)), limits.MAX_UNPACKED_BYTES
        for piece in response.iter_content(2**16):
            file.write(piece)
            if max(file.tell(), total) > most:
                raise _UnavailableError(f"larger than the limit of {most:,} bytes")
            bar.update(file.tell(), f"{file.tell() / 1e6:.1f} MB", total or None)


@contextmanager
def _emptied(folder: Path) -> Iterator[None]:
    """Pieces of files stay out of the output folder, and do not outlive the next attempt."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
