"""The check of every command's `--output`."""

from pathlib import Path

from beliefbox.core.errors import BeliefboxError


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse a folder, one of the command's own `inputs`, or a file that a workspace needs."""
    if output == Path("-") or not (output.is_file() or output.is_dir()):
        return
    from beliefbox_pipeline.study.inputs import workspace_file

    if output.is_dir():
        role: str | None = "a folder"
    elif any(each.exists() and output.samefile(each) for each in inputs):
        role = "an input of this command"
    else:
        role = workspace_file(output, list(inputs))
    if role:
        raise BeliefboxError(f"{output} is {role}. Choose another --output")
