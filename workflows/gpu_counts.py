"""What a batch asks of a GPU, counted without one: python workflows/gpu_counts.py [FILE] [--json OUT]

Runs the CUDA path on the stand-ins of tests/gpu_proof, so it needs the `test` extra and g++.
"""

import argparse
import json
import logging
import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import awkward as ak

import garlic_gpu
from tests.gpu_proof import card
from tests.gpu_proof.nvrtc_build import ARCHITECTURES, compile_for
from tests.gpu_proof.samples import PRESETS
from tests.gpu_proof.simulated import simulated_gpu


def kernel_counts(launches: list[card.Launch], architecture: str) -> dict[str, Any]:
    """Work is counted in array accesses. The busiest thread of a launch sets a floor under its time."""
    cubins = [compile_for(architecture, *variant) for variant in {(one.source, one.options) for one in launches}]
    threads, work = sum(one.threads for one in launches), sum(one.total_work for one in launches)
    return {
        "launches": len(launches),
        "threads": threads,
        "work": work,
        "mean_work": round(work / threads),
        "most_work": max(one.most_work for one in launches),
        "registers": max(cubin.registers for cubin in cubins),
        "spilled_bytes": max(cubin.spilled_bytes for cubin in cubins),
        "stack_bytes": max(cubin.stack_bytes for cubin in cubins),
    }


def batch_counts(events: ak.Array, preset: str, architecture: str) -> dict[str, Any]:
    with simulated_gpu():
        garlic_gpu.reconstruct(events[:1], preset, "cuda", threads=1)  # the models are uploaded only once
        ledger = card.new_ledger()
        garlic_gpu.reconstruct(events, preset, "cuda", threads=1)
    n_hits = int(ak.sum(ak.num(events.hits)))
    names = dict.fromkeys(launch.kernel for launch in ledger.launches)
    return {
        "events": len(events),
        "hits": n_hits,
        "kernel_launches": len(ledger.launches),
        "array_operations": ledger.array_operations,
        "tensor_operations": ledger.tensor_operations,
        "synchronisations": ledger.synchronisations.total(),
        "synchronisations_by_cause": dict(ledger.synchronisations),
        "uploaded_bytes_per_hit": round(ledger.uploaded_bytes / n_hits, 1),
        "downloaded_bytes_per_hit": round(ledger.downloaded_bytes / n_hits, 1),
        "work_per_hit": round(sum(launch.total_work for launch in ledger.launches) / n_hits),
        "work_of_busiest_threads": sum(launch.most_work for launch in ledger.launches),
        "kernels": {
            name: kernel_counts([launch for launch in ledger.launches if launch.kernel == name], architecture)
            for name in names
        },
    }


def print_counts(preset: str, counts: dict[str, Any]) -> None:
    print(f"\nPreset {preset}, one batch")
    for name, value in counts.items():
        if name != "kernels":
            print(f"  {name.replace('_', ' '):<34}{value}")
    header = next(iter(counts["kernels"].values()))
    print(f"  {'kernel':<34}" + "".join(f"{name.replace('_', ' '):>14}" for name in header))
    for name, row in counts["kernels"].items():
        print(f"  {name:<34}" + "".join(f"{value:>14,}" for value in row.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", default=garlic_gpu.demo_file(), help="default: the demo events")
    parser.add_argument("--events", type=int, default=8, help="how many of them make the batch")
    parser.add_argument("--preset", choices=PRESETS, help="default: each")
    parser.add_argument("--architecture", choices=ARCHITECTURES, default="sm_90")
    parser.add_argument("--json", type=Path, help="also write the counts here")
    options = parser.parse_args()
    logging.getLogger("garlic_gpu").setLevel(logging.ERROR)  # or it would announce a GPU
    events = garlic_gpu.read(options.file, entry_stop=options.events)
    report = {}
    for preset in [options.preset] if options.preset else PRESETS:
        report[preset] = batch_counts(events, preset, options.architecture)
        print_counts(preset, report[preset])
    if options.json:
        options.json.write_text(json.dumps({"architecture": options.architecture, **report}, indent=1) + "\n")


if __name__ == "__main__":
    main()
