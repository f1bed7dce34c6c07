"""The module names by which the pickles and exported MLflow models of earlier releases import."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "beliefbox.core.mixed_units": "beliefbox.core.units",
    "beliefbox.core.target": "beliefbox.core.decision",
    "beliefbox.inputs.ramps": "beliefbox.inputs.bins",
    "beliefbox.model": "beliefbox.trained.model",
    "beliefbox.preprocessing": "beliefbox.inputs.preprocessing",
    "beliefbox.serving": "beliefbox.trained.serving",
}


class MovedModules(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])
