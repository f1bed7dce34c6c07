"""The estimators' lists of parameters, written from the settings' declarations."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from beliefbox.core.declarations import allowed_values
from beliefbox.core.settings import MethodSettings, PretrainSettings
from beliefbox.estimators.arguments import OwnArguments
from beliefbox.study.settings import Study
from beliefbox.study.split_settings import SplitSettings

Documented = TypeVar("Documented", bound=type)


def with_parameters(defaults: dict[str, Any]) -> Callable[[Documented], Documented]:
    """Fills in `{parameters}`. `defaults` has what an argument's None stands for."""
    declared = {}
    for model in (Study, SplitSettings, MethodSettings, PretrainSettings, OwnArguments):
        prefix = "pretrain_" * (model is PretrainSettings)
        for name, kind in allowed_values(model).items():
            declared[prefix + name] = kind, model.model_fields[name]

    def document(estimator: Documented) -> Documented:
        lines = []
        for name, parameter in inspect.signature(estimator).parameters.items():
            kind, field = declared[name]
            usual = defaults.get(name, None if field.is_required() else field.default)
            default = usual if parameter.default is None else parameter.default
            lines.append(f"{name} : {kind}, default={default!r}")
            lines += [f"    {line}" for line in textwrap.wrap(field.description or "", 88)]
        text = inspect.cleandoc(estimator.__doc__ or "")
        estimator.__doc__ = text.replace("{parameters}", "\n".join(lines))
        return estimator

    return document
