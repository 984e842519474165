import json

import jsonschema
import pytest

import garlic_gpu
from garlic_gpu.detector.description import SHIPPED
from garlic_gpu.settings import read_toml
from workflows.write_schemas import FOLDER, schemas

PUBLISHED = {path.name: json.loads(path.read_text()) for path in FOLDER.glob("*.json")}


def test_the_published_schemas_are_fresh():
    assert schemas() == PUBLISHED, "run python workflows/write_schemas.py"


def test_the_shipped_descriptions_and_a_result_follow_them():
    for path in SHIPPED.glob("*.toml"):
        jsonschema.validate(read_toml(path), PUBLISHED["detector.schema.json"])
    (row,) = garlic_gpu.reconstruct(garlic_gpu.read(garlic_gpu.demo_file(), entry_start=7), "paper").tolist()
    jsonschema.validate(row, PUBLISHED["photon-table.schema.json"])
    del row["photons"][0]["score"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(row, PUBLISHED["photon-table.schema.json"])
