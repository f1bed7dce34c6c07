"""A setting's declaration in words, for docstrings and for the settings page."""

from typing import Any

from pydantic import BaseModel

_KINDS = {"integer": "int", "number": "float", "boolean": "bool", "string": "str"}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def allowed_values(model: type[BaseModel]) -> dict[str, str]:
    """Each setting's type and range, as in `float ≥ 0 and < 1`."""
    return {name: _in_words(own) for name, own in model.model_json_schema()["properties"].items()}


def _in_words(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(_in_words(e) for e in schema["anyOf"] if e.get("type") != "null")
    if choices := schema.get("enum") or ("const" in schema and [schema["const"]]):
        return " or ".join(f'"{each}"' for each in choices if each is not None)
    if schema.get("type") == "array":
        return f"list of {_in_words(schema['items'])}"
    bounds = [f"{sign} {schema[key]:,.0f}" for key, sign in _BOUNDS.items() if key in schema]
    return f"{_KINDS.get(schema.get('type', ''), 'dict')} {' and '.join(bounds)}".strip()
