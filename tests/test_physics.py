"""The shipped models against the truth, on events that they were not trained on."""

import json
import subprocess
import sys

import pytest

import garlic_gpu
from garlic_gpu.evaluation.metrics import score
from garlic_gpu.evaluation.truth import label_truth
from garlic_gpu.io import PhotonTableWriter
from tests.toys import ILD


@pytest.mark.parametrize(("preset", "purity", "resolved"), [("paper", 88, 88), ("best", 94, 95)])
def test_the_demo_events(preset, purity, resolved):
    events = garlic_gpu.read(garlic_gpu.demo_file(), truth=True)
    figures = score(label_truth(events, ILD), garlic_gpu.reconstruct(events, preset, hits=True))
    assert figures["efficiency"] >= 97
    assert figures["purity"] >= purity
    assert figures["resolved"] >= resolved


AT_LEAST = {
    "paper": {"efficiency": 95, "purity": 90},
    "best": {
        "efficiency": 99,
        "efficiency_soft": 94,
        "efficiency_near_track": 91,
        "resolved": 94.5,
        "purity": 96.5,
        "purity_soft": 93,
        "response": 99,
    },
}
AT_MOST = {
    "paper": {},
    "best": {
        "fragments": 1.8,
        "missed_energy": 10,
        "charged_energy": 1.4,
        "confusion_gev": 9,
        "response": 101,
        "resolution": 15.5,
    },
}


@pytest.mark.parametrize("preset", AT_LEAST)
def test_the_targets_by_the_referee(shared_data, tmp_path, preset):
    sample = shared_data / "test" / "ild_4q_03.edm4hep.root"
    result = garlic_gpu.reconstruct(garlic_gpu.read(sample), preset, hits=True)
    with PhotonTableWriter(table := tmp_path / "photons.parquet", result.attrs["provenance"]) as writer:
        writer.write(result)
    referee = shared_data.parent / "tools" / "referee.py"
    figures = json.loads(subprocess.check_output([sys.executable, referee, f"{sample}={table}"]))
    assert {name: figures[name] for name, least in AT_LEAST[preset].items() if figures[name] < least} == {}
    assert {name: figures[name] for name, most in AT_MOST[preset].items() if figures[name] > most} == {}
