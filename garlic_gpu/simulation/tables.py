"""Chunks and outputs, as layer tables or hit tables."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import awkward as ak

from garlic_gpu.io import read_events, write_hit_table
from garlic_gpu.leakage.layers import ThinLayers
from garlic_gpu.leakage.table import BARREL_COLUMNS, Showers, concatenate, read_layer_table, write_layer_table
from garlic_gpu.simulation.job import Job


def write_part(path: Path, rows: Any, job: Job) -> None:
    if isinstance(job.geometry, ThinLayers):
        write_layer_table(path, Showers(rows, job.geometry))
    else:
        write_hit_table(path, rows, job.geometry, tracks="truth")


def join(parts: Sequence[Path], n_events: int, path: Path, job: Job, provenance: dict[str, Any]) -> None:
    if isinstance(job.geometry, ThinLayers):
        showers = concatenate([read_layer_table(part, optional=BARREL_COLUMNS) for part in parts])
        write_layer_table(path, replace(showers.take(slice(n_events)), provenance=provenance))
        return
    events = ak.concatenate([read_events(part, truth=True) for part in parts])[:n_events]
    events = ak.with_field(ak.with_field(events, events["event"], "entry"), "", "file")
    write_hit_table(path, events, job.geometry, tracks="truth", provenance=provenance)
