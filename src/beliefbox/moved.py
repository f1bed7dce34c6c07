"""Modules under the names that the first release gave them.

Its pickles, its exported MLflow models and its tutorial's objectives all import by those names.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "beliefbox.errors": "beliefbox.core.errors",
    "beliefbox.model": "beliefbox.trained.model",
    "beliefbox.model_file": "beliefbox.trained.model_file",
    "beliefbox.network": "beliefbox.graph.network",
    "beliefbox.noise": "beliefbox.graph.noise",
    "beliefbox.preprocessing": "beliefbox.inputs.preprocessing",
    "beliefbox.serving": "beliefbox.trained.serving",
    "beliefbox.settings": "beliefbox.core.settings",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
