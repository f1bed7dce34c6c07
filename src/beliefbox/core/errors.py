"""Failures whose message is written for the user."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class BeliefboxError(ValueError):
    """Bad input or settings. The message names the place and the cause."""


class DivergedError(BeliefboxError):
    """Training reached a loss or a weight that is not finite."""


class TrainingWarning(UserWarning):
    """Training ended, but the model looks useless."""


@contextmanager
def in_file(path: object) -> Iterator[None]:
    """Puts the file's name before the message of a failure."""
    try:
        yield
    except BeliefboxError as error:
        raise BeliefboxError(f"{path}: {error}") from None


def fault_in(file: str | None, error: BaseException) -> BeliefboxError:
    """An error in a user's own code, at the last line of `file` that ran."""
    cause = (str(error).strip().splitlines() or [""])[0][:300]
    if isinstance(error, SyntaxError) and error.filename == file:
        return BeliefboxError(f"{file}, line {error.lineno}: {error.msg}")
    frames = traceback.extract_tb(error.__traceback__)
    last = [frame for frame in frames if frame.filename == file][-1:]
    place = f"{file}, line {last[0].lineno}" if last else file or "the loss"
    kind = "" if isinstance(error, BeliefboxError) else f"{type(error).__name__}: "
    return BeliefboxError(f"{place}: {kind}{cause}")
