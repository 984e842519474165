"""Whatever the user's own PyTorch code has set changes no bit of ours, and is as it was afterwards."""

from contextlib import contextmanager
from functools import partial

import awkward as ak
import pytest
import torch

import garlic_gpu
from garlic_gpu import leakage
from garlic_gpu.leakage.design import REDUCED
from garlic_gpu.leakage.fitting import fit_regressor
from garlic_gpu.leakage.regressor import shipped_path
from garlic_gpu.models.card import read_photon_model
from garlic_gpu.models.isolation import isolated
from tests.leakage.conftest import packaged

BACKENDS = torch.backends, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul


@contextmanager
def setting(change, value, before):
    change(value)
    try:
        yield
    finally:
        change(before)
        for backend in BACKENDS:
            backend.fp32_precision = "none"


def precision_of(backend, value):
    return partial(setting, partial(setattr, backend, "fp32_precision"), value, "none")


SETTINGS = {
    "threads": lambda: setting(torch.set_num_threads, 3, torch.get_num_threads()),
    "matmul precision": partial(setting, torch.set_float32_matmul_precision, "medium", "highest"),
    "all backends": precision_of(torch.backends, "tf32"),
    "cuda backend": precision_of(torch.backends.cuda.matmul, "tf32"),
    "cpu backend": precision_of(torch.backends.mkldnn.matmul, "bf16"),
    "float64": partial(setting, torch.set_default_dtype, torch.float64, torch.float32),
    "device": partial(torch.device, "meta"),
    "autocast": partial(torch.autocast, "cpu"),
    "no gradients": torch.no_grad,
    "inference": torch.inference_mode,
}


def state():
    modes = torch.is_grad_enabled(), torch.is_autocast_enabled("cpu"), torch.get_default_device()
    return torch.get_num_threads(), torch.get_default_dtype(), *modes, *(each.fp32_precision for each in BACKENDS)


def photon_energies():
    events = garlic_gpu.read(garlic_gpu.demo_file(), entry_stop=1)
    return [ak.to_list(garlic_gpu.reconstruct(events, preset).photons.energy) for preset in ("best", "paper")]


def shower_energies():
    models = shipped_path(REDUCED), fit_regressor(packaged("wide"), REDUCED, steps=5)
    return [leakage.apply(packaged("fixed_100"), model=model)["energy"].tolist() for model in models]


@pytest.mark.parametrize("name", SETTINGS)
def test_photons_and_leakage_ignore_the_users_settings(name):
    expected = photon_energies(), shower_energies()
    with SETTINGS[name]():
        before = state()
        assert photon_energies() == expected[0]
        assert name == "threads" or shower_energies() == expected[1]  # leakage uses the threads that it is given
        assert state() == before


def test_training_ignores_the_users_settings(tmp_path):
    garlic_gpu.train(garlic_gpu.demo_file(), tmp_path / "plain", variations=0, max_events=5)
    with SETTINGS["float64"](), SETTINGS["cpu backend"](), torch.autocast("cpu"), torch.inference_mode():
        garlic_gpu.train(garlic_gpu.demo_file(), tmp_path / "other", variations=0, max_events=5)
    assert read_photon_model(tmp_path / "plain").sha256 == read_photon_model(tmp_path / "other").sha256


def test_precision_is_held_until_the_last_of_overlapping_calls_ends():
    first, second = isolated(), isolated()
    with SETTINGS["matmul precision"]():
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        during = torch.get_float32_matmul_precision()
        second.__exit__(None, None, None)
        assert (during, torch.get_float32_matmul_precision()) == ("highest", "medium")
