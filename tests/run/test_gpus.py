import os
from types import SimpleNamespace

import pytest
import torch

from garlic_gpu.run import gpus


@pytest.fixture(autouse=True)
def three_cards(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(os, "environ", {})


@pytest.mark.parametrize(
    ("identity", "before", "after"), [((1,), None, "0"), ((5,), None, "1"), ((), None, None), ((2,), "2,0,1", "2,0,1")]
)
def test_workers_spread_over_cards_unless_someone_chose_for_them(identity, before, after, monkeypatch):
    monkeypatch.setattr(gpus.multiprocessing, "current_process", lambda: SimpleNamespace(_identity=identity))
    os.environ.update({gpus.VISIBLE: before} if before else {})
    gpus.claim_card.__wrapped__()
    assert os.environ.get(gpus.VISIBLE) == after


def test_a_local_cluster_takes_only_the_cards_that_the_job_was_given():
    assert gpus.visible_cards() == ["0", "1", "2"]
    os.environ[gpus.VISIBLE] = "4,GPU-ab12,7"
    assert gpus.visible_cards() == ["4", "GPU-ab12", "7"]
