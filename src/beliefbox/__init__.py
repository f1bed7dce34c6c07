"""Deep belief network classifiers, trained by seven methods and two controls."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beliefbox.errors import BeliefboxError, DivergedError, TrainingWarning
    from beliefbox.estimators import DBNClassifier, DBNTransformer
    from beliefbox.model import Model
    from beliefbox.model_file import load_model, save_model

__version__ = "0.1.0"
__all__ = [
    "BeliefboxError",
    "DBNClassifier",
    "DBNTransformer",
    "DivergedError",
    "Model",
    "TrainingWarning",
    "load_model",
    "save_model",
]

# Imported on first use, so that the command line starts without scikit-learn or pandas.
_HOMES = {
    "BeliefboxError": "errors",
    "DivergedError": "errors",
    "TrainingWarning": "errors",
    "DBNClassifier": "estimators",
    "DBNTransformer": "estimators",
    "Model": "model",
    "load_model": "model_file",
    "save_model": "model_file",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'beliefbox' has no attribute {name!r}")
    return getattr(import_module(f"beliefbox.{_HOMES[name]}"), name)
