"""For a machine with a GPU: `pytest -m gpu`. Under `compute-sanitizer` these also check memory accesses."""

import awkward as ak
import numpy as np
import pytest
import torch

from tests.gpu_proof.samples import PRESETS, assert_same, demo_events, reconstruct, samples

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU and PyTorch's CUDA build"),
    pytest.mark.parametrize("preset", PRESETS),
]


def test_the_card_gives_the_result_of_the_cpu(preset):
    for events in demo_events(), *samples().values():
        assert_same(reconstruct(events, preset, "cuda"), reconstruct(events, preset, "cpu"))


def test_many_batches_on_several_streams_repeat_one_batch_exactly(preset, monkeypatch):
    """Races show only on a full card, so this repeats the demo events to six million hits."""
    from garlic_gpu.compute import select_device

    repeats = np.tile(np.arange(len(demo_events())), 100)
    expected = reconstruct(demo_events(), preset, "cuda")[repeats]
    for batch_hits in select_device("cuda").batch_hits, 500_000:
        monkeypatch.setattr(select_device("cuda"), "batch_hits", batch_hits)
        result = reconstruct(demo_events()[repeats], preset, "cuda", threads=3)
        assert ak.array_equal(result, expected, equal_nan=True)


def test_a_users_tf32_setting_changes_nothing(preset):
    expected = reconstruct(demo_events(), preset, "cuda")
    torch.set_float32_matmul_precision("high")
    try:
        result = reconstruct(demo_events(), preset, "cuda")
    finally:
        torch.set_float32_matmul_precision("highest")
    assert ak.array_equal(result, expected, equal_nan=True)
