"""The files that a person sees in a folder."""

from pathlib import Path

_LITTER = ("thumbs.db", "desktop.ini", "__macosx", "icon\r")


def is_litter(name: str) -> bool:
    """File managers leave such files in any folder that they show."""
    return name.startswith(".") or name.lower() in _LITTER


def visible_files(folder: Path) -> list[Path]:
    """At any depth, and from the folder. A subfolder of the first level may be a link."""
    paths: list[Path] = []
    for child in folder.iterdir():
        paths += child.rglob("*") if child.is_dir() else [child]
    names = (path.relative_to(folder) for path in paths if not path.is_dir())
    return sorted(name for name in names if not any(map(is_litter, name.parts)))
