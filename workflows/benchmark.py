"""How fast `reconstruct` is, and where its time and memory go: python workflows/benchmark.py [FILE ...]

On a CPU, times are in yardsticks: the CPU time, in this run and on these events, that SciPy's k-d tree takes to list
all pairs of hits within 10 mm. On a GPU they are in hits per second, copies included. Each is the best of a few runs.
"""

import argparse
import time
import tracemalloc
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest import mock

import awkward as ak
import numpy as np
from scipy.spatial import cKDTree

import garlic_gpu
from garlic_gpu import networks, pipeline, tables
from garlic_gpu.compute import select_device
from garlic_gpu.io import Jagged, as_events, detector_of
from garlic_gpu.io.events import LISTS, build_events

PRESETS = "paper", "best"
PARTS = "stages", "threads", "sizes", "extremes"
STAGES = {
    tables: ["build_index", "project_tracks"],
    pipeline: [
        *("find_electrons", "veto_track_hits", "precluster", "find_seeds", "build_cores", "grow", "merge", "observe"),
        *("follow_tracks", "find_peaks", "survey", "link_hits", "measure_showers", "award_hits", "cluster_tracks"),
    ],
    networks.Networks: ["paper_score", "peak_score", "link_odds", "photon_score", "energy", "electron_score"],
}


def least(work, clock=time.process_time, repeats=3):
    def once():
        began = clock()
        work()
        return clock() - began

    return min(once() for _ in range(repeats))


def n_hits(events):
    return int(ak.sum(ak.num(events.hits)))


def cycled(events, n):
    return as_events(events[np.arange(n) % len(events)])[0]


def yardstick(events):
    hits = Jagged.from_awkward(events.hits)
    points = np.split(hits.vectors(), hits.offsets[1:-1])
    return least(lambda: [cKDTree(xyz).query_pairs(10.0, output_type="ndarray") for xyz in points])


def print_table(title, header, rows):
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row), "|", flush=True)


class Benchmark:
    def __init__(self, events, device):
        self.device = select_device(device)
        self.on_gpu = self.device.name == "cuda"
        self.clock = time.perf_counter if self.on_gpu else time.process_time
        # Enough for several full batches.
        wanted = (6 if self.on_gpu else 10) * self.device.batch_hits
        self.events = cycled(events, max(len(events), wanted * len(events) // n_hits(events)))
        self.sample = events
        self.yardstick_per_hit = yardstick(events) / n_hits(events)
        self.unit = "million hits/s" if self.on_gpu else "yardsticks"

    def run(self, events, preset, threads=None):
        return garlic_gpu.reconstruct(events, preset, self.device.name, threads or (None if self.on_gpu else 1))

    def figure(self, seconds, events):
        return n_hits(events) / seconds / 1e6 if self.on_gpu else seconds / (self.yardstick_per_hit * n_hits(events))

    def seconds(self, events, preset, repeats=3):
        return least(lambda: self.run(events, preset), self.clock, repeats)

    def peak_bytes(self, events, preset):
        """Of arrays; PyTorch's blocks of rows are small on a CPU."""
        if self.on_gpu:
            import torch

            self.device.release_memory()
            self.run(events, preset)
            return self.device.xp.get_default_memory_pool().total_bytes() + torch.cuda.memory_reserved()
        tracemalloc.start()
        self.run(events, preset)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    @contextmanager
    def stage_times(self):
        times = Counter()

        def timed(name, stage):
            def run(*arguments, **options):
                self.wait()
                began = self.clock()
                result = stage(*arguments, **options)
                self.wait()
                times[name] += self.clock() - began
                return result

            return run

        with ExitStack() as patches:
            for home, names in STAGES.items():
                for name in names:
                    patches.enter_context(mock.patch.object(home, name, timed(name, getattr(home, name))))
            yield times

    def wait(self):
        if self.on_gpu:
            self.device.xp.cuda.get_current_stream().synchronize()

    def stages(self):
        for preset in PRESETS:
            whole = self.seconds(self.events, preset, repeats=4)
            with self.stage_times() as times:
                one_thread = least(lambda preset=preset: self.run(self.events, preset, 1), self.clock, 1)
            times["all else"] = one_thread - times.total()
            rows = [
                (name, 100 * seconds / one_thread, self.figure(seconds / one_thread * whole, self.events))
                for name, seconds in times.items()
            ]
            rows.append(("**all**", 100.0, self.figure(whole, self.events)))
            memory = self.peak_bytes(self.events, preset) / 1e6
            title = f"`{preset}`: {1e3 * whole / len(self.events):.3g} ms per event, peak memory {memory:.0f} MB"
            print_table(title, ("Stage", "%", self.unit), rows)

    def threads(self):
        events = cycled(self.events, 4 * len(self.events)) if not self.on_gpu else self.events

        def wall(preset, threads):
            return least(lambda: self.run(events, preset, threads), time.perf_counter, repeats=1)

        # In turns, so that a slow spell of the machine meets both.
        times = {preset: [[wall(preset, 1), wall(preset, 2)] for _ in range(7)] for preset in PRESETS}
        rows = [(preset, float(np.divide(*np.min(turns, axis=0)))) for preset, turns in times.items()]
        print_table("Two threads against one, by the wall clock", ("Preset", "Speed"), rows)

    def sizes(self):
        rows = []
        for n in 1, 100, 10_000:
            events = cycled(self.sample, n)
            times = [self.seconds(events, preset, repeats=1 if n > 100 else 5) for preset in PRESETS]
            rows.append((n, *(self.figure(seconds, events) for seconds in times), *(1e3 * t / n for t in times)))
        print_table(f"By the size of the call, in {self.unit}", ("Events", *PRESETS, "paper, ms", "best, ms"), rows)

    def extremes(self):
        usual = cycled(self.sample, 10)
        kinds = {"ten events overlaid": overlaid(usual), "the same in one pre-cluster": chained(overlaid(usual))}

        def costs(events, preset):
            return np.array([self.seconds(events, preset), self.peak_bytes(events, preset)]) / n_hits(events)

        rows = [
            (kind, preset, *(costs(events, preset) / costs(usual, preset)))
            for kind, events in kinds.items()
            for preset in PRESETS
        ]
        print_table("Cost per hit against that of the ten events apart", ("Event", "Preset", "Time", "Memory"), rows)


def overlaid(events):
    lists = {name: Jagged.from_awkward(events[name]).typed(LISTS[name]) for name in ("hits", "tracks")}
    whole = {name: Jagged(rows.offsets[[0, -1]], rows.columns) for name, rows in lists.items()}
    hits = whole["hits"]
    _, first = np.unique(hits.vectors(), axis=0, return_index=True)
    whole["hits"] = Jagged(np.array([0, len(first)]), {name: column[first] for name, column in hits.columns.items()})
    return build_events(detector_of(events), whole)


def chained(event):
    """Every hit moved onto the barrel's first face, folded at its edges: so dense that all are linked."""
    detector, hits = detector_of(event), Jagged.from_awkward(event.hits)
    barrel, cell = detector.barrel, detector.cell_size
    side = 2 * int(np.sqrt(hits.n_rows) * 4 / cell) * cell
    azimuth, height = np.arctan2(hits["y"], hits["x"]), np.arctan2(hits["z"], np.hypot(hits["x"], hits["y"]))
    across, z = (
        np.round(np.abs(angle * barrel.inner_radius % side - side / 2) / cell) * cell for angle in (azimuth, height)
    )
    point = (barrel.inner_radius + np.array(barrel.layer_depth)[hits["layer"]] + 1j * (across - side / 4)) * np.exp(
        1j * barrel.phi0
    )
    columns = hits.columns | {"x": point.real, "y": point.imag, "z": z}
    lists = {"hits": Jagged(hits.offsets, columns), "tracks": Jagged.empty(1, LISTS["tracks"])}
    return overlaid(build_events(detector, lists))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", default=[garlic_gpu.demo_file()])
    parser.add_argument("--device", choices=["auto", "cpu", "cuda"], default="auto")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=["stages", "threads", "extremes"])
    options = parser.parse_args()
    for file in options.files:
        events = garlic_gpu.read(file)
        benchmark = Benchmark(events, options.device)
        hits = n_hits(events) / len(events)
        card = benchmark.device.xp.cuda.runtime.getDeviceProperties(0)["name"].decode() if benchmark.on_gpu else "CPU"
        yardstick_ms = 1e3 * benchmark.yardstick_per_hit * hits
        print(f"\n## {Path(file).name} on {card}: {hits:.0f} hits per event, a yardstick of {yardstick_ms:.3g} ms")
        for preset in PRESETS:
            benchmark.run(events[:1], preset)
        for part in options.only:
            getattr(benchmark, part)()


if __name__ == "__main__":
    main()
