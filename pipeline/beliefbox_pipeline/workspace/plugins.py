"""Plug-ins: files of the workspace that register methods."""

import sys
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import NamedTuple

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError, fault_in
from beliefbox.core.runtime import import_tensorflow
from beliefbox.methods import METHODS

_MAX_BYTES = 2**20


class Plugin(NamedTuple):
    """It travels whole, as a cluster's workers share no folder with the driver."""

    file: str
    source: bytes


_loading = Lock()
_in_use: list[Plugin] = []
#: By the methods that they registered.
_origins: dict[str, Plugin] = {}


def read_plugins(params: Path, files: Sequence[str]) -> list[Plugin]:
    for file in files:
        path = params.parent / file
        if not path.is_file():
            raise BeliefboxError(f"{params}: plugins: there is no file {file}")
        limits.check_limit(path, path.stat().st_size, "bytes", _MAX_BYTES)
    return [Plugin(file, (params.parent / file).read_bytes()) for file in dict.fromkeys(files)]


def use_plugins(plugins: Sequence[Plugin]) -> None:
    """Make these the only ones whose methods are in the table."""
    with _loading:
        if list(plugins) == _in_use and set(_origins.values()) == set(plugins):
            return
        for name in _origins:
            METHODS.pop(name, None)
        _origins.clear()
        _in_use.clear()
        for plugin in plugins:
            _load(plugin)
            _in_use.append(plugin)


def plugins_in_use() -> tuple[Plugin, ...]:
    return tuple(_in_use)


def origin_of(method: str) -> Plugin | None:
    return _origins.get(method)


def _load(plugin: Plugin) -> None:
    import_tensorflow()  # quietly, before the plug-in does
    module, before = ModuleType(f"beliefbox_plugin_{len(_in_use)}"), dict(METHODS)
    sys.modules[module.__name__] = module  # dataclasses look for it there
    module.__file__ = plugin.file
    try:
        exec(compile(plugin.source, plugin.file, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        METHODS.clear()
        METHODS.update(before)
        raise fault_in(plugin.file, error) from None
    names = [name for name, row in METHODS.items() if row is not before.get(name)]
    taken = [f"{name}, as {_origins[name].file} does" for name in names if name in _origins]
    _origins.update(dict.fromkeys(names, plugin))
    if taken:
        raise BeliefboxError(f"{plugin.file}: registers {taken[0]}")
    if not names:
        raise BeliefboxError(f"{plugin.file}: never calls beliefbox.methods.register")
