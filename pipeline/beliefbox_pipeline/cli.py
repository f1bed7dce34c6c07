"""The command line: where each command is, and how a failure ends.

A command is a function in a file of `commands/` or `stages/`, which declares its own arguments.
Only the command that runs is imported, so that `--help` answers at once.
"""

import ast
import atexit
import errno
import gc
import inspect
import io
import sys
from collections.abc import Callable
from dataclasses import is_dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import beliefbox
from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.terminal import warn

#: By the heading in `--help`, each command's module and function.
_PANELS = {
    "Running a study": {
        name: f"commands.{name}:{name}"
        for name in ("init", "add", "select", "sweep", "compare", "ui")
    },
    "Using a model": {
        "predict": "commands.predict:predict",
        "impute": "commands.generative:impute",
        "sample": "commands.generative:sample",
        "score": "commands.score:score",
        "threshold": "commands.threshold:threshold",
        "export": "commands.export:export",
    },
    "Stages, as DVC runs them": {
        "prepare": "stages.prepare:prepare",
        "download": "stages.download:download",
        "stratify": "stages.stratify:stratify",
        "pretrain": "stages.train:pretrain",
        "finetune": "stages.train:finetune",
        "box": "stages.train:box",
        "joint": "stages.train:joint",
        "delta-path": "stages.train:delta_path",
        "label-curve": "stages.train:label_curve",
        "evaluate": "stages.evaluate:evaluate",
        "handover": "stages.handover:hand_over",
        "suite": "stages.suite:run_suite",
        "report": "stages.report:report",
    },
}
_PLACES = {name: place for places in _PANELS.values() for name, place in places.items()}
_SMALL_COMMANDS = ("predict", "impute", "sample", "score")
_MODULES_THAT_TRAIN = ("stages.train:", "stages.handover:")
_INTERRUPTED = 130
_NEEDS_MORE = (
    "the small install leaves out {}. Use the full install: "
    '`pip install ".[full]"` in a clone of Beliefbox'
)


def _is_small_install() -> bool:
    return not (find_spec("dvc") or find_spec("tensorflow"))


class _Commands(TyperGroup):
    """It knows the commands by name, and loads one when it is called."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for panel, places in _PANELS.items():
            for name in places:
                self.add_command(TyperCommand(name, rich_help_panel=panel))

    def main(self, *arguments: Any, **options: Any) -> Any:
        gc.set_threshold(50_000)  # collecting takes a fifth of the time to import the libraries
        atexit.register(gc.freeze)  # and most of the time to leave
        if isinstance(sys.stdout, io.TextIOWrapper):  # Windows redirects in cp1252, which lacks θ
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        for name, command in self.commands.items():
            command.help = _docstring(name)
        super().format_help(ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, _, rest = super().resolve_command(ctx, args)  # which refuses an unknown name
        if name not in _SMALL_COMMANDS and _is_small_install():
            raise BeliefboxError(_NEEDS_MORE.format(f"what `{name}` needs"))
        if _PLACES[str(name)].startswith(_MODULES_THAT_TRAIN):
            import_module("beliefbox_pipeline.jobs.fork_server").start_early()
        return name, _command(str(name)), rest

    def invoke(self, ctx: Any) -> Any:
        """A failure that the user can mend ends in one message, and never in a traceback."""
        code = 1
        try:
            return super().invoke(ctx)
        except BeliefboxError as error:
            message = str(error)
        except ModuleNotFoundError as error:
            if not _is_small_install():
                raise
            message = _NEEDS_MORE.format(f"{str(error.name).partition('.')[0]}, which this needs")
        except MemoryError:
            message = "out of memory. Use fewer workers (BELIEFBOX_WORKERS), rows or units"
        except OSError as error:
            if error.errno == errno.EPIPE:  # `| head`
                raise
            cause = str(error.strerror or error)
            message = f"{error.filename}: {cause}" if error.filename else cause
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                message += ". Free some space, then run the same command to carry on"
        except KeyboardInterrupt:
            message, code = "interrupted. Run the same command to carry on", _INTERRUPTED
        warn(message, "error")
        raise typer.Exit(code)


def _docstring(name: str) -> str | None:
    """Read from the source, since importing every command would take seconds."""
    module, function = _PLACES[name].split(":")
    source = Path(__file__).parent.joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    return next(ast.get_docstring(node) for node in functions if node.name == function)


def _command(name: str) -> Any:
    module, function_name = _PLACES[name].split(":")
    function = getattr(import_module(f"beliefbox_pipeline.{module}"), function_name)

    def run(**values: Any) -> None:
        _call(function, values)

    parameters = _parameters(function)
    run.__dict__["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    single = typer.Typer(add_completion=False)
    single.command(name, help=inspect.getdoc(function))(run)
    return typer.main.get_command(single)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    """What a user gives. The workspace is found, and a data class stands for its fields."""
    parameters, fields = [], []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.name == "workspace":
            continue
        if isinstance(parameter.annotation, type) and is_dataclass(parameter.annotation):
            fields += _parameters(parameter.annotation)
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    return parameters + fields


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    """Call it with the values of its `_parameters`."""
    arguments = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if name == "workspace":
            arguments[name] = parameter.annotation.find()
        elif name in values:
            arguments[name] = values[name]
        else:
            arguments[name] = _call(parameter.annotation, values)
    return function(**arguments)


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"beliefbox {beliefbox.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Train deep belief network classifiers by seven methods, and learn which is better.

    `dvc repro` runs the stages of the selected experiments.
    """
