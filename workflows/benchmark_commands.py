"""What each command costs a user, start-up included: python workflows/benchmark_commands.py [FILE_WITH_TRUTH ...]

Times are CPU seconds on one thread, beside those of importing the libraries in the same run. An input of more events
than the file has is a list of links to it. `scaling.py` and `leakage_benchmark.py` cover clusters and `leakage apply`.
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from scaling import COMMAND, DEMO_LIBRARIES, measure

import garlic_gpu
from garlic_gpu.io import open_source

BY_SIZE = "reco", "processor", "evaluate", "train"
ONCE = "help", "compile", "inspect", "show", "simulate", "leakage"
MIN_TRAINING_EVENTS = 100
PROCESSOR = """
import math, sys, garlic_gpu
from coffea.nanoevents import BaseSchema
from coffea.processor import IterativeExecutor, Runner
files, events = open(sys.argv[1]).read().splitlines(), int(sys.argv[2])
runner = Runner(IterativeExecutor(status=False), schema=BaseSchema, chunksize=min(events, 200),
                maxchunks=1 if len(files) == 1 else None)
runner({"links": files}, garlic_gpu.GarlicProcessor(device="cpu"), treename="events")
"""


class Commands:
    def __init__(self, folder):
        self.folder = folder
        self.imports = min(measure([sys.executable, "-c", f"import {DEMO_LIBRARIES}"]).cpu_seconds for _ in range(3))
        print(f"Importing the libraries takes {self.imports:.2f} s.\n")
        print("| Command | Input | Events | CPU s | Imports | Peak GB |\n|---|---|---|---|---|---|")

    def time(self, name, file, events, command):
        cost = measure(command)
        figures = f"{cost.cpu_seconds:.1f} | {cost.cpu_seconds / self.imports:.2f} | {cost.peak_gb:.2f}"
        print(f"| {name} | {Path(file).name.split('.')[0]} | {events} | {figures} |", flush=True)

    def links(self, file, events):
        with open_source(file) as source:
            n_files = -(-events // source.n_events)
        folder, suffix = Path(tempfile.mkdtemp(dir=self.folder)), Path(file).suffix
        paths = [folder / f"{number}{suffix}" for number in range(n_files)]
        shutil.copyfile(file, paths[0])
        for path in paths[1:]:
            path.hardlink_to(paths[0])
        (listing := folder / "files.txt").write_text("\n".join(map(str, paths)))
        return listing

    def by_size(self, name, file, events):
        listing = self.links(file, events)
        if name == "processor":
            if Path(file).suffix == ".root":
                self.time(name, file, events, [sys.executable, "-c", PROCESSOR, listing, events])
        elif name != "train" or events >= MIN_TRAINING_EVENTS:
            output = listing.with_name("photons.parquet" if name == "reco" else "output")
            self.time(name, file, events, [*COMMAND, name, listing, "-o", output, "--max-events", events, "--quiet"])

    def once(self, name, file):
        output = Path(tempfile.mkdtemp(dir=self.folder))
        if name == "help":
            self.time("--help", "", "", [*COMMAND, "--help"])
        elif name == "compile":
            for preset in "best", "paper":
                cache = ["env", f"NUMBA_CACHE_DIR={output / preset}"]
                self.time(f"first demo, {preset}", "", 8, [*cache, *COMMAND, "demo", "--preset", preset, "-o", output])
        elif name == "inspect":
            self.time(name, file, "", [*COMMAND, name, file])
        elif name == "show":
            self.time(name, file, 1, [*COMMAND, name, file, "-o", output / "event.png"])
        elif name == "simulate":
            for events in 1, 100:
                gun = "--energy", 10, "-n", events, "--workers", 1, "--quiet"
                self.time(name, "10 GeV electrons", events, [*COMMAND, name, *gun, "-o", output / f"{events}.parquet"])
        else:
            self.time("leakage study", "", "", [*COMMAND, name, "study", "-o", output / "study.html", "--quiet"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", default=[garlic_gpu.demo_file()])
    parser.add_argument("--events", nargs="+", type=int, default=[1, 100, 10_000])
    parser.add_argument("--only", nargs="+", choices=BY_SIZE + ONCE, default=BY_SIZE + ONCE)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    for preset in "best", "paper":  # fills the kernels' cache
        garlic_gpu.reconstruct(garlic_gpu.demo_file(), preset, details=True)
    with tempfile.TemporaryDirectory() as folder:
        commands = Commands(Path(folder))
        for name in options.only:
            if name in ONCE:
                commands.once(name, options.files[0])
                continue
            for file in options.files:
                for events in options.events:
                    commands.by_size(name, file, events)


if __name__ == "__main__":
    main()
