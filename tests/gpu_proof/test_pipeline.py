"""The whole pipeline on the imagined GPU. Kernels and their types are found by running it, not listed here."""

import pkgutil
from importlib import import_module

import awkward as ak
import cupy
import numpy as np
import pytest

from garlic_gpu.compute.kernel import KERNELS
from tests.gpu_proof import card
from tests.gpu_proof.nvrtc_build import ARCHITECTURES, compile_for
from tests.gpu_proof.samples import PRESETS, assert_same, demo_events, reconstruct, samples
from tests.gpu_proof.simulated import full_name

KERNEL_PACKAGES = "compute", "detector", "stages", "models"
# Union-find shortens paths with plain stores: whichever wins, a member still points at one of its ancestors.
MAY_RACE = "parent"


@pytest.fixture(scope="module")
def runs(simulated_gpu):
    """For each preset and sample, the result and the ledger."""
    done = {}
    with simulated_gpu():
        for preset in PRESETS:
            for name, events in samples().items():
                ledger = card.new_ledger()
                done[preset, name] = reconstruct(events, preset, "cuda"), ledger
    return done


@pytest.fixture(scope="module")
def launches(runs):
    return [launch for _, ledger in runs.values() for launch in ledger.launches]


@pytest.mark.parametrize("preset", PRESETS)
def test_cuda_code_in_shuffled_order_gives_the_result_of_the_cpu(runs, preset):
    assert len(runs[preset, "jets"][0].photons[0]) > 10
    for name, events in samples().items():
        assert_same(runs[preset, name][0], reconstruct(events, preset, "cpu"))


def test_every_kernel_was_launched(launches):
    for package in KERNEL_PACKAGES:
        for module in pkgutil.walk_packages(import_module(f"garlic_gpu.{package}").__path__, f"garlic_gpu.{package}."):
            import_module(module.name)
    ours = [full_name(kernel) for kernel in KERNELS if kernel.function.__module__.startswith("garlic_gpu.")]
    assert sorted(ours) == sorted({launch.kernel for launch in launches if launch.total_work})


def test_no_two_threads_change_one_element_without_atomics(launches):
    races = {(launch.kernel, argument) for launch in launches for argument in launch.raced_arguments}
    assert {(kernel, argument) for kernel, argument in races if argument != MAY_RACE} == set()


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_nvrtc_compiles_every_kernel_without_spills(launches, architecture):
    variants = {(launch.kernel, launch.source, launch.options) for launch in launches}
    spills = {kernel: compile_for(architecture, *variant).spilled_bytes for kernel, *variant in variants}
    assert spills
    assert {kernel: size for kernel, size in spills.items() if size} == {}


def test_a_batch_too_large_for_the_card_is_halved_and_threads_have_their_own_streams(runs, simulated_gpu, monkeypatch):
    events = samples()["jets"]
    most = int(ak.max(ak.num(events.hits)))
    with simulated_gpu(seed=2) as device:
        upload = device.upload

        def upload_to_small_card(array):
            if array.dtype == np.float32 and array.ndim == 1 and len(array) > most:
                raise cupy.cuda.memory.OutOfMemoryError(array.nbytes, 0)
            return upload(array)

        monkeypatch.setattr(device, "upload", upload_to_small_card)
        monkeypatch.setattr(device, "batch_hits", 3 * most)
        ledger = card.new_ledger()
        result = reconstruct(events[[0, 1, 2, 0, 1, 2]], "best", "cuda", threads=2)
    assert ledger.synchronisations["free_all_blocks"] >= 2
    assert_same(result, runs["best", "jets"][0][[0, 1, 2, 0, 1, 2]])


@pytest.mark.parametrize("preset", PRESETS)
def test_the_host_does_no_more_for_a_larger_batch(runs, simulated_gpu, preset):
    ledgers = []
    with simulated_gpu(seed=1):
        reconstruct(samples()["one hit"], preset, "cuda")
        for events in demo_events()[:1], demo_events()[[0, 0, 0]]:
            ledgers.append(card.new_ledger())
            reconstruct(events, preset, "cuda")
    one, three = ledgers
    assert len(three.launches) == len(one.launches)
    assert three.synchronisations == one.synchronisations
    assert three.array_operations == one.array_operations
