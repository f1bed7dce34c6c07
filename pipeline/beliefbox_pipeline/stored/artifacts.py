"""Reading a stored model for a later stage, and the likelihood that may lie beside it."""

from pathlib import Path

from pydantic import ValidationError

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.settings import Settings
from beliefbox.methods import PRETRAINED
from beliefbox.study.entries import Repeat
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace


def read_artifact(
    workspace: Workspace,
    name: str,
    experiment: Experiment,
    method: str,
    repeat: Repeat,
    split: Split,
) -> Model:
    """A stored model that suits the experiment as it now is."""
    path = workspace.artifact(name, method, repeat)
    name, *point = name.split("/")  # a series' models lie in <experiment>/<series>/<label>
    entry = experiment.entry(method)
    words = (point[0], name) if point else (entry.stage, name, method)
    command = f"`beliefbox {' '.join(words[: 2 if method == PRETRAINED else 3])}`"
    if not path.exists():
        raise BeliefboxError(f"{path} is missing. Run {command}, or `dvc pull`")
    model = load_model(path)
    stored = [model.preprocessing.width, *model.layers]
    wanted = [split.preprocessing.width, *entry.layers]
    if stored != wanted:
        shapes = ["-".join(map(str, sizes)) for sizes in (stored, wanted)]
        problem = f"has the shape {shapes[0]}, but {name} needs {shapes[1]}"
    elif model.has_head == (entry.method == PRETRAINED):
        problem = f"holds a model of {model.method}, not of {method}"
    elif (model.classes, model.preprocessing.columns) != (
        split.classes,
        split.preprocessing.columns,
    ):
        problem = f"was trained on other data than {name} now has"
    else:
        return model
    raise BeliefboxError(f"{path}: {problem}. Run {command}")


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
    #: For images, the first RBM's refitted biases, which draw what was measured.
    visible_bias: list[float] | None = None


def likelihood_path(artifact: Path) -> Path:
    return artifact.with_name(f"likelihood-{artifact.stem}.json")


def read_likelihood(artifact: Path) -> Likelihood | None:
    try:
        return Likelihood.model_validate_json(likelihood_path(artifact).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
