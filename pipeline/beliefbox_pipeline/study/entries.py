"""An entry of a study: something that is trained under a name, with settings of its own."""

from dataclasses import dataclass
from typing import Any

from beliefbox.core.settings import DescentSettings, Layers, MethodSettings, PretrainSettings
from beliefbox.methods import METHODS, PRETRAINED


class EntrySettings(MethodSettings):
    """What params.yaml holds under `methods.<name>`."""

    #: Without one, the entry's name is its method's.
    method: str | None = None
    #: These two go over the experiment's.
    layers: Layers | None = None
    pretrain: PretrainSettings | None = None
    #: Which entry to carry on from, if several have the method that this one starts from.
    start: str | None = None

    @property
    def of_the_method(self) -> MethodSettings:
        own = self.model_dump(exclude_unset=True, exclude={"method", "layers", "pretrain", "start"})
        return MethodSettings.model_validate(own)


@dataclass(frozen=True)
class Entry:
    #: Its folder among the experiment's artifacts.
    name: str
    #: A key of the method table, or PRETRAINED.
    method: str
    settings: DescentSettings
    layers: list[int]
    #: The entry whose stored weights it starts from, or None for random ones.
    start: str | None
    #: Every setting that can change the bytes of one seed's model, the experiment's included.
    recipe: dict[str, Any]

    @property
    def stage(self) -> str:
        if self.method == PRETRAINED:
            return "pretrain"
        method = METHODS[self.method]
        return "box" if method.boxed else "joint" if method.is_generative else "finetune"

    @property
    def key_in_params(self) -> str:
        return "pretrain" if self.method == PRETRAINED else f"methods.{self.name}"

    @property
    def description(self) -> dict[str, Any]:
        """What the results keep of it, so that they can be read without its plug-in."""
        own = {"method": self.method, "start": self.start, "layers": self.layers}
        if self.method == PRETRAINED:
            return own
        row = METHODS[self.method]
        title = row.title if self.name == self.method else self.name
        return own | {
            "title": title,
            "about": row.about,
            "boxed": row.boxed,
            "control": row.control,
        }

    def differs_from(self, stored: dict[str, Any]) -> bool:
        """From a stored model's settings. One that is newer than the model does not count."""
        return any(stored.get(key, value) != value for key, value in self.recipe.items())


def is_stack(name: str) -> bool:
    """Whether an entry of this name is a pretrained stack."""
    return name.startswith(PRETRAINED)
