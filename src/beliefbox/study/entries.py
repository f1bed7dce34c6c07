"""An entry of a study: something that is trained under a name, with settings of its own.

Short settings expand to every entry's: a recipe's first, then `shared`, then the entry's own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from pydantic import Field

from beliefbox.core import limits
from beliefbox.core.settings import (
    Layers,
    MethodSettings,
    PhaseSettings,
    PretrainSettings,
    SettingError,
)
from beliefbox.methods import METHODS, PRETRAINED, settings_read_by
from beliefbox.training.recipes import RECIPES, Recipe

#: As a YAML file or a caller gave them, before they are checked.
Given = dict[str, Any]

_MOST_GRID_POINTS = 1000


class EntrySettings(MethodSettings):
    """What a study holds under `methods.<name>`."""

    method: str | None = Field(None, description="The entry's method, if that is not its name.")
    layers: Layers | None = Field(None, description="Hidden layers in place of the study's.")
    pretrain: PretrainSettings | None = Field(
        None, description="Pretraining settings that go over the study's."
    )
    start: str | None = Field(
        None,
        description="The entry to carry on from, which brings its layers. By default it is the "
        "entry with the name of the method that this one starts from, or the only one that fits.",
    )

    @property
    def of_the_method(self) -> MethodSettings:
        given = self.model_dump(
            exclude_unset=True, exclude={"method", "layers", "pretrain", "start"}
        )
        return MethodSettings.model_validate(given)


@dataclass(frozen=True)
class Entry:
    name: str
    #: A key of the method table, or PRETRAINED.
    method: str
    settings: PhaseSettings
    layers: list[int]
    #: The entry whose weights it starts from, or None for random ones.
    start: str | None
    #: Every setting that can change the bytes of one seed's model, the study's included.
    recipe: dict[str, Any]

    @property
    def stage(self) -> str:
        if self.method == PRETRAINED:
            return "pretrain"
        method = METHODS[self.method]
        return "box" if method.boxed else "joint" if method.generative else "finetune"

    @property
    def key_in_params(self) -> str:
        return "pretrain" if self.method == PRETRAINED else f"methods.{self.name}"

    @property
    def description(self) -> dict[str, Any]:
        """What the results keep of it, so that they can be read without its plug-in."""
        description: Given = {"method": self.method, "start": self.start, "layers": self.layers}
        if row := METHODS.get(self.method):
            description["title"] = row.title if self.name == self.method else self.name
            description |= {"about": row.about, "boxed": row.boxed, "control": row.control}
        return description

    def differs_from(self, stored: dict[str, Any]) -> bool:
        """From a stored model's settings. One that is newer than the model does not count."""
        return any(stored.get(key, value) != value for key, value in self.recipe.items())


def is_stack(name: str) -> bool:
    """Whether an entry of this name is a pretrained stack."""
    return name.startswith(PRETRAINED)


class Repeat(NamedTuple):
    seed: int
    #: The fold that it is tested on, from 1, under cross-validation.
    fold: int | None = None

    def __str__(self) -> str:
        return f"seed {self.seed}" + (f" fold {self.fold}" if self.fold else "")

    @property
    def stem(self) -> str:
        return str(self).replace(" ", "-")


def expanded(given: Given, recipe: Recipe | None = None) -> Given:
    """Without a `recipe`, the one that `given` names is taken as for a small table.

    Whatever is malformed stays as it is, for the check that follows to name.
    """
    shared, methods = given.get("shared", {}), given.get("methods")
    if recipe is None and isinstance(name := given.get("recipe"), str) and name in RECIPES:
        recipe = RECIPES[name]()
    usual = recipe.values if recipe else {}
    # A recipe does not stand in for `data` or `pretrain`, which DVC looks for in params.yaml.
    settings = {key: usual[key] for key in usual if key not in ("data", "pretrain")} | given
    for key, defaults in usual.items():
        if isinstance(defaults, dict) and isinstance(given.get(key), dict):
            settings[key] = defaults | given[key]
    if not (isinstance(shared, dict) and isinstance(methods, dict)):
        return settings
    if unread := sorted(set(shared).difference(*map(settings_read_by, METHODS)), key=str):
        raise SettingError(f"shared.{unread[0]}", "no method has such a setting")
    settings["methods"] = {name: _entry(name, methods, shared, recipe) for name in methods}
    entries = [entry for entry in settings["methods"].values() if isinstance(entry, dict)]
    has_budget = given.get("label_curve") is not None
    has_budget |= any(entry.get("label_budget") for entry in entries)
    has_cut_points = "cut_points" in usual.get("data", ())
    if has_budget and has_cut_points and isinstance(given.get("data"), dict):
        settings["data"] |= {"cut_points": 0} | given["data"]  # they would read every label
    return settings


def _entry(name: str, methods: Given, shared: Given, recipe: Recipe | None) -> Any:
    entry = methods[name]
    method = entry.get("method", name) if isinstance(entry, dict) else None
    # One that mirrors another entry takes that entry's settings instead.
    if not isinstance(method, str) or method not in METHODS or METHODS[method].mirrors in methods:
        return entry
    usual = (recipe.settings_of(method) if recipe else {}) | shared
    read = settings_read_by(method)
    # A box takes one kind of δ.
    if "delta" in entry:
        read -= {"relative_delta"}
    elif (usual | entry).get("relative_delta"):
        read -= {"delta"}
    return {key: value for key, value in usual.items() if key in read} | entry


def grid_points(methods: dict[str, Given]) -> dict[str, Given]:
    """An entry with a `grid` becomes `<name>-1`, `<name>-2` and so on, one for each point."""
    entries = {}
    for name, entry in methods.items():
        if "grid" not in entry:
            entries[name] = entry
            continue
        base: Given = {"method": name} | {
            key: value for key, value in entry.items() if key != "grid"
        }
        for number, point in enumerate(_points(f"methods.{name}.grid", entry["grid"]), start=1):
            limits.check_limit(f"methods.{name}.grid", number, "points", _MOST_GRID_POINTS)
            pretrain = {k.removeprefix("pretrain."): point.pop(k) for k in [*point] if "." in k}
            more = {"pretrain": dict(base.get("pretrain", {})) | pretrain} if pretrain else {}
            entries[f"{name}-{number}"] = base | point | more
    return entries


def _points(where: str, grids: Any) -> Iterator[Given]:
    """As in scikit-learn, a grid has every combination of its values, and a list has several."""
    for grid in grids if isinstance(grids, list) else [grids]:
        if not (isinstance(grid, dict) and all(isinstance(v, list) and v for v in grid.values())):
            raise SettingError(where, "should give each setting a list, as in {rho: [0.01, 0.1]}")
        yield from (
            dict(zip(map(str, grid), point, strict=True)) for point in product(*grid.values())
        )
