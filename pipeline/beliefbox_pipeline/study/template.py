"""The files that a new workspace starts with."""

from pathlib import Path

import beliefbox_pipeline


def template() -> Path:
    """The repository's own files: the copy in the wheel, or a checkout's if installed editable."""
    package = Path(beliefbox_pipeline.__file__).parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]
