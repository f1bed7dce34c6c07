"""What an MLflow run should show. Delivering a record twice changes nothing."""

from typing import Literal

from pydantic import ConfigDict, Field

from beliefbox.core.settings import Settings
from beliefbox_pipeline.stored.accounts import Account
from beliefbox_pipeline.tracking.timeline import Timeline


class Record(Settings):
    # One that an earlier release left in the outbox is delivered all the same.
    model_config = ConfigDict(extra="ignore")

    account: Account
    status: Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]
    tags: dict[str, str] = Field(default_factory=dict)
    #: Metrics with one value, such as the test error.
    summary: dict[str, float] = Field(default_factory=dict)
    #: The stored model, for a run that was trained earlier and may have to be made again.
    artifact: str | None = None
    #: The keys of the runs that its description links to, under a heading each.
    links: dict[str, list[str]] = Field(default_factory=dict)
    git_commit: str | None = None
    #: Without one, the run takes no time.
    timeline: Timeline | None = None
