"""An experiment's `sweep`: what `beliefbox sweep` searches."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError, model_validator

from beliefbox.core.settings import (
    Epochs,
    Finite,
    Layers,
    MethodSettings,
    PretrainSettings,
    Seed,
    SettingError,
    Settings,
    first_problem,
)
from beliefbox.methods import METHODS, settings_read_by


class Range(Settings):
    """An interval to search, or a list of choices."""

    low: int | Finite | None = None
    high: int | Finite | None = None
    log: bool = False
    choices: Annotated[list[Any], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> "Range":
        if self.choices is not None and self.low is None and self.high is None:
            return self
        if self.choices is not None or self.low is None or self.high is None:
            raise ValueError("give either low and high, or choices")
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not be above high, and must be above 0 on a log scale")
        return self


class SweepSettings(Settings):
    trials: int = Field(20, ge=1, le=10_000, description="The number of trials.")
    round: int = Field(
        4,
        ge=1,
        le=1_000,
        description="How many trials are chosen together, and so may run at once.",
    )
    seed: Seed = Field(0, description="Seeds the search.")
    epochs: Epochs | None = Field(
        None, description="Shortens the trials to this many epochs. `--apply` does not write it."
    )
    ranges: dict[str, Range] = Field(
        {}, description="Ranges by setting, for every method that reads the setting."
    )
    method_ranges: dict[str, dict[str, Range]] = Field({}, description="Further ranges by entry.")

    def ranges_for(self, entry: str, method: str, pretrained: bool) -> dict[str, Range]:
        shared = {
            key: value
            for key, value in self.ranges.items()
            if (pretrained if key.startswith("pretrain.") else _reads(method, key))
        }
        return shared | self.method_ranges.get(entry, {})

    def check(self, methods: dict[str, str]) -> None:
        """Refuse a range of no real setting. `methods` has each entry's method."""
        for key, values in self.ranges.items():
            readers = [method for method in METHODS if _reads(method, key)]
            if not readers:
                raise SettingError(f"sweep.ranges.{key}", "there is no such setting")
            for method in [each for each in methods.values() if each in readers] or readers[:1]:
                _check_range(f"sweep.ranges.{key}", method, key, values)
        for entry, ranges in self.method_ranges.items():
            where, method = f"sweep.method_ranges.{entry}", methods.get(entry, entry)
            if method not in METHODS:
                raise SettingError(where, f"is not one of {', '.join({**METHODS, **methods})}")
            for key, values in ranges.items():
                if not _reads(method, key):
                    raise SettingError(f"{where}.{key}", f"{method} has no such setting")
                _check_range(f"{where}.{key}", method, key, values)


def typed_value(method: str, key: str, value: Any) -> Any:
    """As the setting would hold it. Raises `ValidationError` if it would not."""
    if key == "layers":
        return TypeAdapter(Layers).validate_python(value, strict=True)
    if (name := key.removeprefix("pretrain.")) != key:
        return getattr(PretrainSettings.model_validate({name: value}, strict=True), name)
    own = MethodSettings.model_validate({key: value}, strict=True)
    return getattr(METHODS[method].completed(own), key)


def _reads(method: str, key: str) -> bool:
    return key == "layers" or key.startswith("pretrain.") or key in settings_read_by(method)


def _check_range(where: str, method: str, key: str, values: Range) -> None:
    if key == "from_pretrained":
        raise SettingError(where, "a sweep cannot change where a method starts")
    try:
        for value in values.choices or (values.low, values.high):
            typed_value(method, key, value)
    except ValidationError as error:
        raise SettingError(where, first_problem(error)[1]) from None
