"""Which stages a running `dvc repro` will ask for, so that their jobs can start early.

When in doubt, none: each stage then trains its own jobs when its turn comes.
"""

import argparse
from dataclasses import dataclass, field

from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.plan import derive_plan
from beliefbox_pipeline.study.workspace import Workspace

# Options that do not change which stages are reached.
_SWITCHES = "-f --force -q --quiet -v --verbose -k --keep-going --no-commit --no-run-cache --temp"
_WITH_VALUES = "-S --set-param -n --name -m --message -C --copy-paths"


@dataclass(frozen=True)
class Wanted:
    #: By DVC's names, such as `box@digits.el-dbn`, with the values that dvc.yaml fills in.
    stages: dict[str, dict[str, str]] = field(default_factory=dict)
    #: DVC then stratifies every experiment before it trains any.
    everything: bool = False


def wanted_by(arguments: list[str], workspace: Workspace, params: Params) -> Wanted:
    """`arguments` are those that follow `dvc`."""
    verb = next(
        (each for each in (["repro"], ["exp", "run"]) if arguments[: len(each)] == each), []
    )
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("-s", "--single-item", action="store_true")
    parser.add_argument(*_SWITCHES.split(), action="store_true")
    parser.add_argument(*_WITH_VALUES.split())
    try:
        given, unknown = parser.parse_known_intermixed_args(arguments[len(verb) :])
    except argparse.ArgumentError:
        return Wanted()
    dvc_file = workspace.root / "dvc.yaml"
    if not verb or unknown or not dvc_file.is_file() or b"frozen" in dvc_file.read_bytes():
        return Wanted()

    stages: dict[str, dict[str, str]] = {
        f"{stage}@{job}": item
        for stage, jobs in derive_plan(params).items()
        for job, item in jobs.items()
    } | {"report": {}}
    targets = {each.removeprefix("dvc.yaml").removeprefix(":") for each in given.targets} or {""}
    if "" in targets:
        return Wanted(stages, everything=True)
    pending = [name for name in stages if targets & {name, name.partition("@")[0]}]
    reached = set(pending)
    while pending and not given.single_item:
        needed = set(_needs(pending.pop(), stages)) - reached
        reached |= needed
        pending += needed
    return Wanted({name: item for name, item in stages.items() if name in reached})


def _needs(name: str, stages: dict[str, dict[str, str]]) -> list[str]:
    """The training stages and evaluations that a stage depends on directly."""
    item = stages[name]
    if name == "report":
        return [each for each in stages if each.startswith(("evaluate@", "suite@"))]
    if name.startswith("handover@"):
        return [f"evaluate@{item['experiment']}"]
    if name.startswith("evaluate@"):
        own = (key for key, each in stages.items() if each.get("experiment") == item["experiment"])
        return [key for key in own if not key.startswith("handover@")]
    return [
        key
        for key, each in stages.items()
        if key.startswith("pretrain@") or "method" in each
        if item.get("start") == f"artifacts/{each['experiment']}/{each.get('method', 'pretrained')}"
    ]
