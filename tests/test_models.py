import numpy as np
import pytest
import safetensors.numpy
import torch

import garlic_gpu
from garlic_gpu import InputError
from garlic_gpu.detector.description import shipped_detectors
from garlic_gpu.models.card import model_for
from garlic_gpu.models.network import infer, mlp
from garlic_gpu.models.store import SHIPPED, model_bytes
from garlic_gpu.networks import PAPER_CLASSES, paper_class
from tests.toys import ILD

ILD_MODEL = SHIPPED / "photons_ild.safetensors"


@pytest.mark.parametrize("name", shipped_detectors())
def test_each_shipped_detector_has_its_own_model_with_a_card(name):
    card = model_for(garlic_gpu.load_detector(name), None).card
    assert card.detector == name
    assert card.training_events > 100
    assert card.validation["best"]["resolved"] > 90


def test_the_paper_has_twelve_networks_and_those_far_from_tracks_ignore_tracks():
    tensors = model_for(ILD, None).tensors
    inputs = [int(np.abs(tensors[f"{name}.0.weight"]).sum(axis=0).astype(bool).sum()) for name in PAPER_CLASSES]
    assert inputs == [7] * 6 + [9] * 6
    observed = np.zeros((8, 9))
    observed[:, 7] = [101] * 6 + [99] * 2
    assert list(paper_class(np, observed, np.array([0.19, 0.21, 0.7, 2, 9, 11, 0.1, 50]))) == [0, 1, 2, 3, 4, 5, 6, 11]


def test_a_model_is_refused_for_another_detector_and_accepted_for_a_renamed_one():
    with pytest.raises(InputError, match=r"trained for the detector 'ild', and 'cld' differs"):
        model_for(garlic_gpu.load_detector("cld"), ILD_MODEL)
    assert model_for(ILD.model_copy(update={"name": "mine"}), None).card.detector == "ild"
    with pytest.raises(InputError, match=r"no shipped model fits.*garlic-gpu train"):
        model_for(ILD.model_copy(update={"cell_size": 10.0}), None)


def flipped(data):
    return data[:-100] + bytes([data[-100] ^ 1]) + data[-99:]


def from_the_future(_):
    model = model_for(ILD, None)
    return model_bytes(model.card.model_copy(update={"format_version": 2}), model.tensors)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[:5000], "damaged"),
        (lambda data: b"", "damaged"),
        (flipped, "checksum"),
        (lambda _: safetensors.numpy.save({"w": np.ones(3)}), "no model card"),
        (lambda _: (SHIPPED / "leakage_16_8.safetensors").read_bytes(), "another kind of model"),
        (from_the_future, "later garlic-gpu"),
    ],
)
@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_a_bad_model_file_is_refused_by_name(tmp_path, spoil, message):
    (path := tmp_path / "mine.safetensors").write_bytes(ILD_MODEL.read_bytes())
    assert model_for(ILD, path).sha256 == model_for(ILD, None).sha256
    path.write_bytes(spoil(ILD_MODEL.read_bytes()))
    with pytest.raises(InputError, match=f"mine.safetensors.*{message}"):
        model_for(ILD, path)


def test_a_rows_inference_does_not_depend_on_its_company():
    torch.manual_seed(0)
    network, rows = mlp([24, 32, 2]), torch.randn(700, 24)
    together = infer(network, rows, 256)
    assert torch.allclose(together, network(rows), atol=1e-5)
    assert torch.equal(infer(network, rows[333:334], 256), together[333:334])
    assert infer(network, rows[:0], 256).shape == (0, 2)
