"""Reading params.yaml and the built-in experiments, and editing it without losing its comments."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode
from ruamel.yaml.tokens import ScalarToken

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.core.settings import first_problem
from beliefbox_pipeline.workspace.params import Experiment, Params
from beliefbox_pipeline.workspace.paths import template
from beliefbox_pipeline.workspace.plugins import Plugin, read_plugins, use_plugins

#: The built-in experiment that a new workspace starts with.
EXAMPLE = "digits"
_MAX_BYTES = 2**22
_AFTER_A_HASH = re.compile("#.*")
Key = tuple[str, ...]


def read_params(path: Path) -> Params:
    limits.check_limit(path, path.stat().st_size, "bytes", _MAX_BYTES)
    content = path.read_bytes()
    return _params_of(path, content, tuple(_plugins_of(_values_of(path, content), path)))


# A stage reads it several times, and parsing is slow.
@lru_cache(maxsize=1)
def _values_of(path: Path, content: bytes) -> Any:
    return read_yaml(path)


@lru_cache(maxsize=1)
def _params_of(path: Path, content: bytes, plugins: tuple[Plugin, ...]) -> Params:
    return check_params(_values_of(path, content), path)


def _plugins_of(values: Any, path: Path) -> list[Plugin]:
    """They are put to use first, as the experiments may list their methods."""
    owners = [values] if isinstance(values, dict) else []
    with suppress(LookupError, TypeError, ValueError):  # the whole file's check names the fault
        owners += [
            suite for name, suite in dict(values["suites"]).items() if name in values["selected"]
        ]
    files = []
    for listed in (owner.get("plugins", []) for owner in owners if isinstance(owner, dict)):
        if not (isinstance(listed, list) and all(isinstance(file, str) for file in listed)):
            raise BeliefboxError(f"{path}: plugins: should be a list of files, as in [smooth.py]")
        files += listed
    plugins = read_plugins(path, files)
    use_plugins(plugins)
    return plugins


def read_experiment(path: Path, name: str) -> Experiment:
    params = read_params(path)
    if name not in params.experiments:
        raise BeliefboxError(f"{path}: {params.no_such_experiment(name)}")
    return params.experiments[name]


def check_method(path: Path, name: str, experiment: Experiment, method: str) -> None:
    if method not in experiment.methods:
        raise BeliefboxError(
            f"{path}: experiments.{name}.methods has no {method!r}. "
            f"It has: {', '.join(experiment.methods)}"
        )


def check_params(values: Any, path: Path) -> Params:
    _plugins_of(values, path)
    try:
        return Params.model_validate(values, strict=True)
    except ValidationError as error:
        key, cause = first_problem(error)
        raise BeliefboxError(": ".join(filter(None, (str(path), key, cause)))) from None


def read_yaml(path: Path, keep_comments: bool = False, most_bytes: int = _MAX_BYTES) -> Any:
    """YAML 1.2, as DVC reads it: `1e-3` is a number and `no` is text."""
    limits.check_limit(path, path.stat().st_size, "bytes", most_bytes)
    try:
        text = path.read_text(encoding="utf-8-sig")
        return (_round_trip() if keep_comments else YAML(typ="safe", pure=True)).load(text)
    except UnicodeDecodeError:
        raise BeliefboxError(f"{path}: is not UTF-8 text. Save it as UTF-8") from None
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise BeliefboxError(f"{path}{line}: {error.problem}") from None
    # The parser lets plain errors escape for a bad date, tag, escape or depth.
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, RecursionError) as error:
        raise BeliefboxError(f"{path}: cannot be read as YAML ({error})") from None


def write_params(path: Path, edited: str, ours: str = "") -> None:
    """Replace the file with the `yaml_text` of an edit, after `checked_edit`."""
    write_whole(path, with_lost_comments(path.read_text("utf-8-sig"), edited, ours))


def checked_edit(path: Path, edited: str) -> Params:
    return check_params(YAML(typ="safe", pure=True).load(edited), path)


def yaml_text(document: Any) -> str:
    text = io.StringIO()
    _round_trip().dump(document, text)
    return text.getvalue()


def _round_trip() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    return yaml


def with_lost_comments(before: str, after: str, ours: str = "") -> str:
    """Each comment that `after` lacks goes above its key, or above the nearest that is left.

    One that the text `ours` has too may be lost.
    """
    lost = Counter(_AFTER_A_HASH.findall(before)) - Counter(_AFTER_A_HASH.findall(after))
    unwanted = set(_AFTER_A_HASH.findall(ours))
    if lost.keys() <= unwanted:
        return after  # without parsing, which is slow
    kept, above = Counter(text for _, text in _comments(after)), defaultdict(list)
    old_keys, new_keys = (dict(_keys(YAML().compose(text))) for text in (before, after))
    old_lines = before.split("\n")
    for line, text in _comments(before):
        kept[text] -= 1
        if kept[text] >= 0 or text in unwanted:
            continue
        # A comment on a line of its own speaks of what follows it.
        is_alone = old_lines[line].lstrip().startswith("#")
        later = [key for key, at in old_keys.items() if at > line]
        earlier = [(), *(key for key, at in old_keys.items() if at <= line)]
        key = later[0] if is_alone and later else earlier[-1]
        while key and key not in new_keys:
            key = key[:-1]
        above[new_keys.get(key, 0)].append(text)
    lines = after.split("\n")
    for at, texts in above.items():
        indent = lines[at].removesuffix(lines[at].lstrip())
        lines[at] = "".join(f"{indent}{text}\n" for text in texts) + lines[at]
    return "\n".join(lines)


def _comments(text: str) -> Iterator[tuple[int, str]]:
    """Each with its line's number. A # within a value starts none."""
    outside = list(text)
    for token in YAML(typ="safe", pure=True).scan(text):
        if isinstance(token, ScalarToken):
            for at in range(token.start_mark.index, token.end_mark.index):
                outside[at] = "\n" if text[at] == "\n" else " "
    for number, line in enumerate("".join(outside).split("\n")):
        if "#" in line:
            yield number, line[line.index("#") :].rstrip()


def _keys(node: Any, path: Key = ()) -> Iterator[tuple[Key, int]]:
    """The line of each key of a block mapping, in the file's order."""
    if isinstance(node, MappingNode) and not node.flow_style:
        for key, value in node.value:
            inner = (*path, str(key.value))
            yield inner, key.start_mark.line
            if value.start_mark.index > key.start_mark.index:  # an alias points back
                yield from _keys(value, inner)


def built_in_text() -> str:
    """The experiments and suites that come with Beliefbox. `select` copies one into a workspace."""
    return (template() / "built-in.yaml").read_text("utf-8")


def built_in_document() -> Any:
    """With its comments, to be copied from."""
    return read_yaml(template() / "built-in.yaml", keep_comments=True)


@cache
def built_in() -> Params:
    return Params.model_validate(YAML(typ="safe").load(built_in_text()) | {"selected": [EXAMPLE]})
