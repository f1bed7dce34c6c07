"""A digest of the code that some modules run, found from their imports.

Comments, docstrings and formatting are no part of it, and neither is the version of Python.
"""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import beliefbox
import beliefbox_pipeline
from beliefbox.core.digests import digest
from beliefbox_pipeline.study.parser_lock import parser_lock

_PACKAGES = {each.__name__: Path(each.__path__[0]) for each in (beliefbox, beliefbox_pipeline)}
# It only prints.
_IGNORED = {*_PACKAGES, "beliefbox_pipeline.terminal"}


class _Module(NamedTuple):
    digest: str
    imports: frozenset[str]


def code_digest(roots: Iterable[str], wording: bool = True) -> str:
    """`package.*` stands for all of a package's modules and templates, however they are loaded.

    `module!` stands for a module without what it imports. Without `wording`, the text of errors
    and of descriptions does not count.
    """
    templates = [
        path.read_text(encoding="utf-8")
        for root in roots
        if root.endswith(".*")
        for path in sorted(_stem(root[:-2]).glob("*.jinja"))
    ]
    return digest([sorted(_read(path, wording).digest for path in files_run_by(roots)), templates])


def files_run_by(roots: Iterable[str]) -> set[Path]:
    pending, seen, files = list(roots), set(_IGNORED), set()
    while pending:
        name = pending.pop()
        if name.endswith("!"):
            files.add(_stem(name[:-1]).with_suffix(".py"))
            continue
        if name in seen or name.partition(".")[0] not in _PACKAGES:
            continue
        seen.add(name)
        package, _, last = name.rpartition(".")
        pending.append(package)
        if last == "*":
            pending += [f"{package}.{path.stem}" for path in _stem(package).glob("[!_.]*.py")]
        for path in (_stem(name).with_suffix(".py"), _stem(name) / "__init__.py"):
            # By exact case: `from model import Model` names no second file on macOS.
            if last.islower() and path.is_file():
                files.add(path)
                pending += _read(path, True).imports
    return files


def _stem(module: str) -> Path:
    package, *parts = module.split(".")
    return _PACKAGES[package].joinpath(*parts)


@cache
def script_digest(source: bytes) -> str:
    """Of a file outside the packages, and of what it imports from them."""
    own = _parse(source, None, wording=False)
    return digest([own.digest, code_digest(own.imports, wording=False)])


@cache
def _read(path: Path, wording: bool) -> _Module:
    return _parse(path.read_bytes(), path, wording)


def _parse(source: bytes, path: Path | None, wording: bool) -> _Module:
    imports: set[str] = set()

    def meaning(node: Any) -> Any:
        if isinstance(node, list):
            return [meaning(each) for each in node if not _is_docstring(each)]
        if not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Import | ast.ImportFrom):
            imports.update(_imported(node, path))
        if not wording and (isinstance(node, ast.Raise) or _is_description(node)):
            return type(node).__name__
        # Later Pythons add fields, which are empty for code that earlier ones accept.
        own = [(k, meaning(v)) for k, v in ast.iter_fields(node) if v is not None and v != []]
        return type(node).__name__, own

    with parser_lock():
        tree = ast.parse(source)
    text = repr(meaning(tree))
    return _Module(hashlib.sha256(text.encode()).hexdigest(), frozenset(imports))


def _is_description(node: object) -> bool:
    return isinstance(node, ast.keyword) and node.arg in ("about", "description", "title")


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imported(node: ast.Import | ast.ImportFrom, path: Path | None) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
        return
    parts = [node.module] if node.module else []
    if node.level and path:
        root = next(each for each in _PACKAGES.values() if path.is_relative_to(each))
        parts[:0] = path.parents[node.level - 1].relative_to(root.parent).parts
    yield from (".".join([*parts, alias.name]) for alias in node.names)
