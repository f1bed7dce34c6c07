"""What an MLflow run should show. Delivering a record twice changes nothing."""

from typing import Literal

from pydantic import Field

from beliefbox.core.settings import Settings
from beliefbox_pipeline.stored.accounts import Account
from beliefbox_pipeline.tracking.timeline import Timeline


class Record(Settings):
    account: Account
    status: Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]
    tags: dict[str, str] = Field(default_factory=dict)
    #: Metrics with one value, such as the test error.
    summary: dict[str, float] = Field(default_factory=dict)
    #: The stored model, for a run that was trained earlier and may have to be made again.
    artifact: str | None = None
    #: Whether that model is its experiment's best, and so goes into the model registry.
    register_model: bool = False
    #: Markdown, for the registry.
    model_description: str | None = None
    git_commit: str | None = None
    #: Without one, the run takes no time.
    timeline: Timeline | None = None
