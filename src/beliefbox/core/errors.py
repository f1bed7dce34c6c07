"""Failures whose message is written for the user."""


class BeliefboxError(ValueError):
    """Bad input or settings. The message names the place and the cause."""


class DivergedError(BeliefboxError):
    """Training reached a loss or a weight that is not finite."""


class TrainingWarning(UserWarning):
    """Training ended, but the model looks useless."""
