"""Detecting that the user has changed or removed a text that Beliefbox wrote in MLflow."""

from collections.abc import Mapping

from beliefbox.core.digests import digest

# The UI hides tags that begin with "mlflow.".
_WRITTEN = "mlflow.beliefbox.written_sha256"


def written_tag(text: str) -> tuple[str, str]:
    """The tag that records the checksum of a text that Beliefbox writes."""
    return _WRITTEN, digest(text)


def is_edited(text: str | None, tags: Mapping[str, str], untagged: bool) -> bool:
    """`untagged` is returned for a text that has no checksum tag."""
    return tags[_WRITTEN] != digest(text) if _WRITTEN in tags else untagged
