"""How `reco`, the coffea processor and `demo` scale, as ratios within one run. Use a quiet machine.

    python workflows/scaling.py [EDM4HEP_FILE] [--seconds 40] [--only reco workers processor demo]

The inputs are links to one file, as many as one core does in about `--seconds`; the whole benchmark takes five
times that. Commands are timed whole, start-up included. The default file has only eight events, which makes
opening files a larger share of the work than it is in a real production.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil
import uproot

import garlic_gpu
from garlic_gpu.io.store import Store

COMMAND = [sys.executable, "-m", "garlic_gpu"]
DEMO_LIBRARIES = "awkward, matplotlib.pyplot, numba, pyarrow.parquet, pydantic, torch, typer, uproot, vector"
PARTS = ("reco", "workers", "processor", "demo")


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_gb: float
    """Of the largest process."""


def measure(command):
    began, peak, cpu = time.perf_counter(), 0, {}
    before = sum(os.times()[2:4])
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    process = psutil.Process(child.pid)
    while True:
        with suppress(psutil.Error):
            for each in [process, *process.children(recursive=True)]:
                peak = max(peak, each.memory_info().rss)
                cpu[each.pid] = sum(each.cpu_times()[:2])
        with suppress(subprocess.TimeoutExpired):
            if child.wait(0.2):
                sys.exit(f"failed: {command}")
            # The samples miss each process's last moments, and the system's count misses orphans.
            used = max(sum(cpu.values()), sum(os.times()[2:4]) - before)
            return Cost(time.perf_counter() - began, used, peak / 1e9)


def cpu_seconds(work, repeats=3):
    """The least of a few, which leaves out compilation and first imports."""

    def once():
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(repeats))


def branches_read(file):
    with mock.patch.object(Store, "read", autospec=True, side_effect=Store.read) as spy:
        garlic_gpu.read(file)
    return {f"{call.args[1]}.{member}" for call in spy.call_args_list for member in call.args[2].values()}


def bare_read(file, branches):
    with uproot.open(file, array_cache=None) as opened:
        opened["events"].arrays(filter_name=branches.__contains__, how=tuple)


def run_processor(listing, preset, chunksize):
    """Run as a command of its own, so that it pays for its imports and its cluster as `reco` does."""
    from coffea.nanoevents import BaseSchema
    from coffea.processor import DaskExecutor, Runner

    from garlic_gpu.run.cluster import local_cluster

    with local_cluster(2) as client:
        runner = Runner(DaskExecutor(client=client, status=False), schema=BaseSchema, chunksize=int(chunksize))
        processor = garlic_gpu.GarlicProcessor(preset, "cpu", output=f"{listing}.tables", overwrite=True)
        runner({"links": Path(listing).read_text().splitlines()}, processor, treename="events")


class Benchmark:
    def __init__(self, file, preset, seconds, folder):
        self.preset, self.folder, self.rows = preset, folder, []
        self.file = shutil.copyfile(file, folder / "events.root")
        events, branches = garlic_gpu.read(self.file), branches_read(self.file)
        self.read_seconds = cpu_seconds(lambda: bare_read(self.file, branches))
        self.compute_seconds = cpu_seconds(lambda: garlic_gpu.reconstruct(events, preset, "cpu", 1))
        self.n_files = 10 * max(1, round(seconds / 10 / (self.read_seconds + self.compute_seconds)))
        self._costs = {}
        print(
            f"{self.n_files} files of {len(events)} events, preset {preset}. For each, a bare read of {len(branches)} "
            f"branches takes {self.read_seconds:.3f} s and the compute {self.compute_seconds:.3f} s.\n"
        )

    def listing(self, n_files):
        links = [self.folder / f"link{number}.root" for number in range(n_files)]
        for link in links:
            if not link.exists():
                link.hardlink_to(self.file)
        (path := self.folder / f"{n_files}.txt").write_text("\n".join(map(str, links)))
        return path

    def cost(self, name, command):
        if name not in self._costs:
            cost = self._costs[name] = measure(command)
            print(
                f"{name:45} {cost.seconds:6.1f} s {cost.cpu_seconds:6.1f} s of CPU {cost.peak_gb:5.2f} GB", flush=True
            )
        return self._costs[name]

    def reco(self, n_files, option):
        output = self.folder / f"photons{n_files}{option}"
        options = "--preset", self.preset, "--device=cpu", "--quiet", option
        command = [*COMMAND, "reco", self.listing(n_files), "-o", output, *options]
        return self.cost(f"reco {option}, {n_files} files", command)

    def note(self, what, value, target):
        self.rows.append({"what": what, "value": round(value, 2), "target": target})

    def compare_reco(self):
        cost, bare = self.reco(self.n_files, "--threads=1"), self.n_files * (self.read_seconds + self.compute_seconds)
        self.note("reco / (bare read + compute)", cost.seconds / bare, "at most 1.3")
        self.note("the same in CPU time, since reading overlaps", cost.cpu_seconds / bare, "")

    def compare_workers(self):
        few, many = self.reco(self.n_files // 10, "--workers=2"), self.reco(self.n_files, "--workers=2")
        self.note("time for ten times the files", many.seconds / few.seconds, "at most 11")
        self.note("peak memory for ten times the files", many.peak_gb / few.peak_gb, "flat")
        self.note("peak memory of a worker, GB", many.peak_gb, "under 2")
        one = self.reco(self.n_files, "--workers=1")
        self.note("speed of two workers / one", one.seconds / many.seconds, "at least 1.7")

    def compare_processor(self):
        command = [sys.executable, __file__, "--processor", self.listing(self.n_files), self.preset, 200]
        cost = self.cost(f"processor, 2 workers, {self.n_files} files", command)
        self.note("processor / reco", cost.seconds / self.reco(self.n_files, "--workers=2").seconds, "at most 1.3")

    def compare_demo(self):
        commands = {
            "demo": [*COMMAND, "demo", "-o", self.folder / "demo", "--device=cpu"],
            "bare import": [sys.executable, "-c", f"import {DEMO_LIBRARIES}"],
        }
        demo, bare = (
            min(self.cost(f"{name}, run {run}", command).seconds for run in (1, 2, 3))
            for name, command in commands.items()
        )
        self.note("demo / bare import", demo / bare, "at most 1.5")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", default=garlic_gpu.demo_file())
    parser.add_argument("--preset", choices=["best", "paper"], default="best")
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--json", type=Path, help="also write the ratios here")
    parser.add_argument("--processor", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.processor:
        run_processor(*options.processor)
        return
    with tempfile.TemporaryDirectory() as folder:
        benchmark = Benchmark(options.file, options.preset, options.seconds, Path(folder))
        for part in options.only:
            getattr(benchmark, f"compare_{part}")()
    print("\n| What | Measured | Target |\n|---|---|---|")
    for row in benchmark.rows:
        print("| {what} | {value} | {target} |".format(**row))
    if options.json:
        options.json.write_text(json.dumps(benchmark.rows, indent=1))


if __name__ == "__main__":
    main()
