"""The experiments and suites that come with Beliefbox. A workspace gets one when it selects it."""

from functools import cache
from typing import Any

from ruamel.yaml import YAML

from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.params_file import read_yaml
from beliefbox_pipeline.study.template import template

#: What a new workspace starts with.
EXAMPLE = "digits"


def built_in_text() -> str:
    return (template() / "built-in.yaml").read_text("utf-8")


def built_in_document() -> Any:
    """With its comments, to be copied from."""
    return read_yaml(template() / "built-in.yaml", keep_comments=True)


@cache
def built_in() -> Params:
    return Params.model_validate(YAML(typ="safe").load(built_in_text()) | {"selected": [EXAMPLE]})
