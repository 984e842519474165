"""Writes the JSON Schemas in schemas/ from the code: python workflows/write_schemas.py"""

import json
from pathlib import Path

import awkward as ak

import garlic_gpu
from garlic_gpu.leakage.regressor import LeakageCard
from garlic_gpu.models.card import PhotonCard

FOLDER = Path(__file__).resolve().parents[1] / "schemas"
DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
KINDS = {"b": "boolean", "i": "integer", "u": "integer", "f": "number"}


def schema_of(kind):
    """For the values of an awkward type, as `tolist` gives them."""
    if kind.parameter("__array__") == "string":
        return {"type": "string"}
    if isinstance(kind, ak.types.RecordType):
        fields = dict(zip(kind.fields, map(schema_of, kind.contents), strict=True))
        return {"type": "object", "properties": fields, "required": list(fields)}
    if isinstance(kind, ak.types.NumpyType):
        return {"type": KINDS[kind.primitive[0]], "format": kind.primitive}
    return {"type": "array", "items": schema_of(kind.content)}


def table_schema(title, array, optional):
    row = schema_of(array.type.content)
    return {"title": f"A row of {title}", **row, "required": [name for name in row["required"] if name not in optional]}


def schemas():
    events = garlic_gpu.read(garlic_gpu.demo_file(), truth=True, entry_stop=1)
    result = garlic_gpu.reconstruct(events, device="cpu", hits=True)
    shower = ak.Array({"layer_energy": [[0.0]], "theta": [0.0], "true_energy": [0.0]})
    found = {
        "config": garlic_gpu.Config.model_json_schema(),
        "detector": garlic_gpu.Detector.model_json_schema(),
        "photon-model-card": PhotonCard.model_json_schema(),
        "leakage-model-card": LeakageCard.model_json_schema(),
        "photon-table": table_schema("the photon table", result, ["hit_photon"]),
        "hit-table": table_schema("the hit table", events, ["gap_filled", "particles", "deposits"]),
        "layer-table": table_schema("the layer table", shower, ["true_energy"]),
    }
    return {f"{name}.schema.json": DIALECT | schema for name, schema in found.items()}


if __name__ == "__main__":
    for name, schema in schemas().items():
        (FOLDER / name).write_text(json.dumps(schema, indent=1) + "\n")
