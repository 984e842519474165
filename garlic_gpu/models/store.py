"""A model file: safetensors weights with a JSON card. Opening one never runs code."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import safetensors
import safetensors.numpy
from pydantic import BaseModel, ValidationError

from garlic_gpu.errors import InputError

SHIPPED = Path(__file__).with_name("weights")
Card = TypeVar("Card", bound=BaseModel)


@dataclass(frozen=True)
class StoredModel(Generic[Card]):
    card: Card
    tensors: dict[str, np.ndarray]
    sha256: str


def _digest(card: str, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(card.encode())
    for name in sorted(tensors):
        digest.update(f"{name}{tensors[name].shape}".encode() + tensors[name].tobytes())
    return digest.hexdigest()


def model_bytes(card: BaseModel, tensors: dict[str, np.ndarray]) -> bytes:
    """The contents of a model file. The card carries the format's name and version."""
    text = card.model_dump_json()
    tensors = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    return safetensors.numpy.save(tensors, {"card": text, "sha256": _digest(text, tensors)})


def read_model(path: str | Path, card_type: type[Card]) -> StoredModel[Card]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file")
    try:
        with safetensors.safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            tensors = {name: file.get_tensor(name) for name in file.keys()}
    except (safetensors.SafetensorError, OSError, TypeError) as error:
        raise InputError(f"{path} is damaged or is not a model ({error}); copy or train it again") from None
    if "card" not in metadata:
        raise InputError(f"{path} has no model card, so garlic-gpu did not write it")
    if _digest(metadata["card"], tensors) != metadata.get("sha256"):
        raise InputError(f"{path} is damaged: its contents do not match its checksum; copy or train it again")
    try:
        return StoredModel(card_type.model_validate_json(metadata["card"]), tensors, metadata["sha256"])
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(
            f"{path} is another kind of model, or needs a later garlic-gpu "
            f"({'.'.join(map(str, fault['loc']))}: {fault['msg']})"
        ) from None
