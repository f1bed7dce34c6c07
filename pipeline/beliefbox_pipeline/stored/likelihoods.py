"""The likelihood that lies beside each model of the δ path."""

from pathlib import Path

from pydantic import ValidationError

from beliefbox.core.settings import Settings

#: In half a 95% interval.
STANDARD_ERRORS = 1.96


class Likelihood(Settings):
    """Nats a validation row."""

    key: str
    value: float
    #: Half its 95% interval, over STANDARD_ERRORS.
    error: float
    #: That of independent inputs, which is what is left when all is lost.
    independent: float


def likelihood_path(artifact: Path) -> Path:
    return artifact.with_name(f"likelihood-{artifact.stem}.json")


def read_likelihood(artifact: Path) -> Likelihood | None:
    try:
        return Likelihood.model_validate_json(likelihood_path(artifact).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
