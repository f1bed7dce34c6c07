"""Telling a text that Beliefbox wrote in MLflow from one that the user has changed or removed."""

from collections.abc import Mapping

from beliefbox_pipeline.study.code import digest

# The UI hides tags that begin so.
_WRITTEN = "mlflow.beliefbox.written_sha256"


def written_tag(text: str) -> tuple[str, str]:
    """The tag to set beside a text of ours."""
    return _WRITTEN, digest(text)


def is_edited(text: str | None, tags: Mapping[str, str], untagged: bool) -> bool:
    """`untagged` is the answer for a text that has no such tag."""
    return tags[_WRITTEN] != digest(text) if _WRITTEN in tags else untagged
