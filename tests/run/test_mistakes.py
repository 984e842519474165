"""A user's mistake gives its status, one clear message and no output."""

import sys

import pytest
import torch

from garlic_gpu.cli.app import main
from garlic_gpu.data import demo_file

DEMO = str(demo_file())


@pytest.mark.parametrize("output", ["photons.parquet", "folder"])
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([DEMO, "missing.root"], 1, "missing.root: no such file"),
        ([__file__], 1, "is not a ROOT file"),
        ([DEMO, "--device=cuda"], 1, "needs a GPU"),
        ([DEMO, "--model=missing.safetensors"], 1, "no such model file"),
        ([DEMO, "--detector=atlas"], 2, "no detector 'atlas'"),
        ([DEMO, "--config=missing.toml"], 2, "missing.toml"),
        ([DEMO, "--min-score=1.5"], 2, "min_score"),
        ([DEMO, "--workers=0"], 2, "--workers"),
        ([DEMO, "--workers=2", "--scheduler=tcp://127.0.0.1:1"], 2, "only one of them"),
        ([DEMO, "--scheduler=nonsense://x"], 1, "no Dask scheduler answers at nonsense://x"),
    ],
)
def test_mistake(arguments, status, message, output, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(sys, "argv", ["garlic-gpu", "reco", *arguments, "-o", output, "--quiet"])
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code == status
    assert message in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
