"""The model file: safetensors, with one metadata key that holds a JSON header.

Nothing in it is code, and nothing depends on when or where it was written.
"""

import hashlib
import json
import os
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from beliefbox.core.data import Parameters
from beliefbox.core.decision import Decision
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.core.settings import HiddenUnits, Settings, first_problem
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.trained.cells import layout_of
from beliefbox.trained.model import Model
from beliefbox.trained.novelty import USUAL
from beliefbox.trained.predictor import ClassName, without_rows

FORMAT_VERSION = 4
#: The key of a header that tells a generator of images from a model of a table.
IMAGE_SHAPE = "image_shape"
# One key, because safetensors writes several in a random order.
_KEY = "beliefbox"
_NETWORK, _PRETRAINED = "network.", "pretrained."
#: Before the tensors with which a classifier of images draws.
GENERATOR = "generator."
_EVIDENCE = ("profile.", "held_out.", USUAL, GENERATOR)
Header = TypeVar("Header", bound=Settings)


class _Header(Settings):
    method: str
    seed: int
    settings: dict[str, Any]
    classes: list[ClassName]
    preprocessing: Preprocessing
    # Version 1 has none of these.
    hidden_units: HiddenUnits = "sigmoid"
    decision: Decision = Decision()
    card: dict[str, Any] | None = None


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    write_whole(Path(path), model_bytes(model))


def model_bytes(model: Model) -> bytes:
    header = _Header(**{name: getattr(model, name) for name in _Header.model_fields})
    others = {
        f"{_NETWORK}{number}.{name}": values
        for number, network in enumerate(model.others, start=1)
        for name, values in network.items()
    }
    others |= {_PRETRAINED + name: values for name, values in (model.pretrained or {}).items()}
    return pack(model.parameters | others | (model.evidence or {}), header.as_json())


def load_model(path: str | os.PathLike[str]) -> Model:
    """Raises `BeliefboxError` for a file that is cut short, altered, too new or inconsistent."""
    return unpacked_model(*unpack(Path(path)), path)


def unpacked_model(parameters: Parameters, fields: dict[str, Any], path: object) -> Model:
    """From what `unpack` gave for the file at `path`."""
    if IMAGE_SHAPE in fields:
        raise BeliefboxError(
            f"{path}: is a generator of images. Use `DBNGenerator.load`, or `beliefbox sample`"
        )
    evidence = {k: parameters.pop(k) for k in list(parameters) if k.startswith(_EVIDENCE)}
    stack = [name for name in parameters if name.startswith(_PRETRAINED)]
    pretrained = {name.removeprefix(_PRETRAINED): parameters.pop(name) for name in stack} or None
    header = checked_header(_Header, fields, f"{path}: not a model file")
    others: dict[str, Parameters] = {}
    for key in sorted(name for name in parameters if name.startswith(_NETWORK)):
        number, _, name = key.removeprefix(_NETWORK).partition(".")
        others.setdefault(number, {})[name] = parameters.pop(key)
    further = tuple(others[number] for number in sorted(others, key=lambda k: (len(k), k)))
    model = Model(
        parameters,
        **dict(header),
        evidence=without_rows(evidence),
        others=further,
        pretrained=pretrained,
    )
    _check_shapes(model, path)
    return model


def checked_header(kind: type[Header], fields: dict[str, Any], refusal: str) -> Header:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        key, cause = first_problem(error)
        raise BeliefboxError(f"{refusal}: {key}: {cause}") from None


def rbm_shapes(layer: int, visible: int, hidden: int) -> dict[str, tuple[int, ...]]:
    return {
        f"rbm.{layer}.weights": (visible, hidden),
        f"rbm.{layer}.visible_bias": (visible,),
        f"rbm.{layer}.hidden_bias": (hidden,),
    }


def pack(tensors: Parameters, header: dict[str, Any]) -> bytes:
    """Tensors and a header, sealed with the format version and a checksum of both."""
    tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in tensors.items()}
    header = {**header, "format_version": FORMAT_VERSION}
    sealed = _canonical({**header, "checksum": _checksum(tensors, header)})
    return bytes(save(tensors, {_KEY: sealed}))


def unpack(path: Path) -> tuple[Parameters, dict[str, Any]]:
    if not path.is_file():
        raise BeliefboxError(f"{path}: no such file")
    try:
        with safe_open(path, framework="numpy") as stored:
            header = json.loads((stored.metadata() or {})[_KEY])
            version, names = header["format_version"], stored.keys()
            if version > FORMAT_VERSION:
                raise BeliefboxError(
                    f"{path}: format version {version} is newer than version {FORMAT_VERSION}, "
                    "which this Beliefbox reads. Upgrade Beliefbox"
                )
            all_float32 = all(stored.get_slice(name).get_dtype() == "F32" for name in names)
            tensors = {name: stored.get_tensor(name) for name in names if all_float32}
    except BeliefboxError:
        raise
    except SafetensorError as error:
        raise BeliefboxError(f"{path}: cut short, or not a model file ({error})") from None
    except (KeyError, TypeError, ValueError, RecursionError):
        raise BeliefboxError(f"{path}: has no readable Beliefbox header") from None
    if header.pop("checksum", None) != _checksum(tensors, header):
        raise BeliefboxError(f"{path}: altered since it was written (the checksum differs)")
    del header["format_version"]
    return tensors, header


def _canonical(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def _checksum(tensors: Parameters, header: dict[str, Any]) -> str:
    shapes = {name: value.shape for name, value in tensors.items()}
    digest = hashlib.sha256(_canonical([header, shapes]).encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def _check_shapes(model: Model, path: object) -> None:
    fitted = model.preprocessing
    suits = model.decision.suits(len(model.classes))
    suits &= not (fitted.ramps and fitted.ramps.arrays[0].max() >= fitted.places[-1])
    suits &= not fitted.target or len(fitted.target.centres) == len(model.classes)
    ordered = [number for order in fitted.orders for number in (order.earlier, order.later)]
    numeric = {number for number, column in enumerate(fitted.columns) if column.kind == "number"}
    suits &= numeric.issuperset([*fitted.flagged, *ordered])
    pairs = [(network, model.parameters) for network in model.networks]
    pairs += [(model.pretrained, model.pretrained)] if model.pretrained else []
    for network, first in pairs:
        shapes = {name: values.shape for name, values in network.items()}
        if (
            not suits
            or shapes != _expected_shapes(model, first)
            or not all(map(all, shapes.values()))
        ):
            raise BeliefboxError(
                f"{path}: its tensors do not fit its columns, classes or one another"
            )
        if not all(np.isfinite(values).all() for values in network.values()):
            raise BeliefboxError(f"{path}: holds weights that are not finite")


def _expected_shapes(model: Model, network: Parameters) -> dict[str, tuple[int, ...]] | None:
    """Those of a network with these layers and heads. None if it has no layer."""
    fitted, expected = model.preprocessing, dict[str, tuple[int, ...]]()
    sizes = [fitted.width]
    while (bias := network.get(f"rbm.{len(sizes) - 1}.hidden_bias")) is not None:
        sizes.append(bias.size)
    for layer, (below, above) in enumerate(pairwise(sizes)):
        expected |= rbm_shapes(layer, below, above)
    if "rbm.0.log_scale" in network:
        expected["rbm.0.log_scale"] = (sizes[0],)
    if "head.weights" in network:
        expected["head.weights"] = (sizes[-1], len(model.classes))
        expected["head.bias"] = (len(model.classes),)
    has_bins = all(c.kind == "category" or (c.bins and c.seen) for c in fitted.columns)
    if "columns.bias" in network and fitted.indicators and has_bins:
        expected["columns.bias"] = (outputs := len(layout_of(fitted).sources),)
        expected["columns.weights"] = (sizes[-1], outputs)
        expected["columns.slopes"] = (sizes[-1], len(fitted.columns))
    return expected if len(sizes) > 1 else None
