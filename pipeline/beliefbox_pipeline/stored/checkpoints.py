"""Saved states, from which an interrupted job carries on."""

from dataclasses import dataclass
from pathlib import Path

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.trained.model_file import pack, unpack
from beliefbox.training.phases import Row, State

_ARRAYS = ("parameters", "chains", "moments", "centre", "best")


@dataclass(frozen=True)
class Position:
    """How far a job has got: the state of its latest phase, and every phase's metrics so far."""

    state: State
    history: list[list[Row]]
    #: The workers' time on it.
    seconds: float = 0.0
    #: What trained the latest epochs. A checkpoint does not keep it.
    device: str = ""

    @property
    def phase(self) -> int:
        return len(self.history) - 1


def save_checkpoint(path: Path, key: str, position: Position) -> None:
    state = position.state
    tensors = {
        f"{group}/{name}": value
        for group in _ARRAYS
        for name, value in getattr(state, group).items()
    }
    counters = {"epoch": state.epoch, "best_epoch": state.best_epoch, "best_rank": state.best_rank}
    header = {"key": key, "history": position.history, "seconds": position.seconds}
    write_whole(path, pack(tensors, header | counters))


def load_checkpoint(path: Path, key: str) -> Position | None:
    """None unless the file is whole and was made from the same settings, inputs and code."""
    try:
        tensors, header = unpack(path)
    except BeliefboxError:
        return None
    if header.get("key") != key:
        return None
    groups: dict[str, dict[str, object]] = {group: {} for group in _ARRAYS}
    for name, value in tensors.items():
        group, _, own = name.partition("/")
        groups[group][own] = value
    counters = {name: header[name] for name in ("epoch", "best_epoch")}
    state = State(**groups, **counters, best_rank=tuple(header["best_rank"]))  # type: ignore[arg-type]
    return Position(state, header["history"], header["seconds"])
