"""An entry of a study: something that is trained under a name, with settings of its own."""

from dataclasses import dataclass
from typing import Any

from beliefbox.core.settings import DescentSettings
from beliefbox.methods import METHODS, PRETRAINED


@dataclass(frozen=True)
class Entry:
    #: Its folder among the experiment's artifacts.
    name: str
    #: A key of the method table, or PRETRAINED.
    method: str
    settings: DescentSettings
    #: The entry whose stored weights it starts from, or None for random ones.
    start: str | None
    #: Every setting that can change the bytes of one seed's model, the experiment's included.
    recipe: dict[str, Any]

    @property
    def stage(self) -> str:
        return stage_of(self.method)

    @property
    def key_in_params(self) -> str:
        return "pretrain" if self.method == PRETRAINED else f"methods.{self.name}"


def stage_of(method: str) -> str:
    if method == PRETRAINED:
        return "pretrain"
    return "box" if METHODS[method].boxed else "joint" if METHODS[method].strength else "finetune"
