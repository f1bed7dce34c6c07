"""Choosing trials with Optuna, in rounds, so that neither workers nor interruptions change them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState
from pydantic import Field, ValidationError

from beliefbox.core.files import write_whole
from beliefbox.core.settings import Settings
from beliefbox_pipeline.workspace.params import Range, SweepSettings, typed_value

_DIGITS = 3


class Outcome(Settings):
    values: dict[str, Any]
    state: Literal["complete", "pruned", "failed"]
    #: The validation metric, then log loss, of the epoch that it keeps.
    rank: tuple[float, float] | None = None
    #: At each epoch, the metric of the one that it would keep.
    curve: list[float] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)


class Journal(Settings):
    """The finished trials of one search, by number."""

    key: str
    outcomes: dict[int, Outcome] = Field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, key: str) -> "Journal":
        """The stored journal, or a new one if the settings, inputs or code have changed."""
        try:
            stored = cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls(key=key)
        return stored if stored.key == key else cls(key=key)

    def write(self, path: Path) -> None:
        write_whole(path, json.dumps(self.model_dump(), indent=1))


@dataclass(frozen=True, eq=False)
class Trial:
    number: int
    values: dict[str, Any]
    _asked: optuna.Trial

    def is_hopeless(self, epoch: int, metric: float) -> bool:
        """Call for each epoch in turn. Only the trials of earlier rounds are compared."""
        self._asked.report(metric, epoch)
        return self._asked.should_prune()


def next_round(
    first: int,
    journal: Journal,
    settings: SweepSettings,
    ranges: dict[str, Range],
    method: str,
    epochs: int,
) -> list[Trial]:
    """The trials numbered from `first`, which depend only on the outcomes before them."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {key: _distribution(method, key, values) for key, values in ranges.items()}
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=max(4, settings.round), seed=(settings.seed + first) % 2**32
        ),
        pruner=optuna.pruners.MedianPruner(
            n_startup_trials=2, n_warmup_steps=max(1, epochs // 3), interval_steps=epochs // 10 + 1
        ),
    )
    for number in range(first):
        outcome = journal.outcomes[number]
        # A diverged trial counts as a pruned one with no score, so that its like is avoided.
        complete = outcome.state == "complete" and outcome.rank
        study.add_trial(
            optuna.trial.create_trial(
                state=TrialState.COMPLETE if complete else TrialState.PRUNED,
                value=outcome.curve[-1] if complete else None,
                params={
                    key: searched.choices.index(outcome.values[key])
                    if searched.choices
                    else outcome.values[key]
                    for key, searched in ranges.items()
                },
                distributions=space,
                intermediate_values=dict(enumerate(outcome.curve)),
            )
        )
    asked = [study.ask(space) for _ in range(settings.round)]
    return [
        Trial(first + index, {key: _value(ranges[key], trial.params[key]) for key in ranges}, trial)
        for index, trial in enumerate(asked)
    ]


def _distribution(method: str, key: str, values: Range) -> BaseDistribution:
    if values.choices:  # by position, because Optuna's choices cannot be lists
        return CategoricalDistribution(range(len(values.choices)))
    assert values.low is not None and values.high is not None
    if isinstance(typed_value(method, key, values.high), float):
        return FloatDistribution(values.low, values.high, log=values.log)
    return IntDistribution(int(values.low), int(values.high), log=values.log)


def _value(values: Range, drawn: Any) -> Any:
    """A float is rounded before it is tried, so that params.yaml can hold it exactly."""
    if values.choices:
        return values.choices[drawn]
    if isinstance(drawn, int):
        return drawn
    assert values.low is not None and values.high is not None
    return float(min(max(float(f"{drawn:.{_DIGITS}g}"), values.low), values.high))
