"""Carrying a YAML file's comments over an edit that replaced the values they were attached to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode
from ruamel.yaml.tokens import ScalarToken

Key = tuple[str, ...]
_AFTER_A_HASH = re.compile("#.*")


def with_lost_comments(before: str, after: str, ours: str = "") -> str:
    """Each comment that `after` lacks goes above its key, or above the nearest that is left.

    One that the text `ours` has too may be lost.
    """
    lost = Counter(_AFTER_A_HASH.findall(before)) - Counter(_AFTER_A_HASH.findall(after))
    if lost.keys() <= (unwanted := set(_AFTER_A_HASH.findall(ours))):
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
        later = [key for key, at in old_keys.items() if at >= line][:1] * is_alone
        earlier = [key for key, at in old_keys.items() if at <= line]
        key = (later or [min(earlier, key=lambda each: -old_keys[each], default=())])[0]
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
            yield (own := (*path, str(key.value))), key.start_mark.line
            if value.start_mark.index > key.start_mark.index:  # an alias points back
                yield from _keys(value, own)
