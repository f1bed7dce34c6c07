"""Deep belief network classifiers, trained by seven methods and two controls."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from beliefbox.moved import MovedModules

if TYPE_CHECKING:
    from beliefbox.checks import check_method as check_method
    from beliefbox.core.errors import BeliefboxError as BeliefboxError
    from beliefbox.core.errors import DivergedError as DivergedError
    from beliefbox.core.errors import TrainingWarning as TrainingWarning
    from beliefbox.estimators import DBNClassifier as DBNClassifier
    from beliefbox.estimators import DBNGenerator as DBNGenerator
    from beliefbox.estimators import DBNImputer as DBNImputer
    from beliefbox.estimators import DBNRegressor as DBNRegressor
    from beliefbox.estimators import DBNTransformer as DBNTransformer
    from beliefbox.estimators.comparing import compare as compare
    from beliefbox.estimators.comparison import Comparison as Comparison
    from beliefbox.trained.model import Model as Model
    from beliefbox.trained.model_file import load_model as load_model
    from beliefbox.trained.model_file import save_model as save_model

__version__ = "0.3.0"
# Imported on first use, so that the command line starts without scikit-learn or pandas.
_EXPORTS = {
    "checks": ["check_method"],
    "core.errors": ["BeliefboxError", "DivergedError", "TrainingWarning"],
    "estimators": ["DBNClassifier", "DBNGenerator", "DBNImputer", "DBNRegressor", "DBNTransformer"],
    "estimators.comparing": ["compare"],
    "estimators.comparison": ["Comparison"],
    "trained.model": ["Model"],
    "trained.model_file": ["load_model", "save_model"],
}
__all__ = [name for names in _EXPORTS.values() for name in names]
sys.meta_path.append(MovedModules())


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"beliefbox.{module}"), name)
    raise AttributeError(f"module 'beliefbox' has no attribute {name!r}")
