"""`evaluate`: reconstructs events chunk by chunk, and keeps of each only what the figures need."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import awkward as ak
import numpy as np

from garlic_gpu.api import reconstruct
from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.evaluation.columns import per_event
from garlic_gpu.evaluation.compared import ComparedTable, Table
from garlic_gpu.evaluation.losses import trace_losses
from garlic_gpu.evaluation.matching import Clusters, label_clusters, match_clusters
from garlic_gpu.evaluation.pairs import close_pairs, diphotons, fitted_pi0s
from garlic_gpu.evaluation.results import Evaluation, check_output
from garlic_gpu.evaluation.truth import Truth, label_truth
from garlic_gpu.io import as_events, expand_inputs, open_source
from garlic_gpu.io.jagged import Jagged

CHUNK_HITS = 1_000_000
SHOWN_ENERGIES = 1.0, 3.0  # GeV: the candidates of the paper's figures 1 and 2

Inputs: TypeAlias = str | Path | Iterable[str | Path] | ak.Array
Progress = Callable[[int, int], None]


def evaluate(
    inputs: Inputs,
    output: str | Path | None = None,
    *,
    compare: Mapping[str, Table | Iterable[Table]] | None = None,
    detector: str | Path | Detector | None = None,
    tracks: str = "file",
    max_events: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Measure the reconstruction against the simulation's truth.

    `inputs` are files, as for `reco`, or events that were read with `truth=True`. With `output`, a folder,
    `report.html` and `metrics.json` are written there. `compare` names photon tables of the same events, made with
    `hits=True`, to set beside the result. `options` (`preset`, `config`, `model`, `device`, `threads`) go to
    `reconstruct`.
    """
    if output is not None:
        check_output(output, overwrite)
    if max_events is not None and max_events < 1:
        raise ConfigError(f"max_events is {max_events}; it must be at least 1")
    tables = {name: ComparedTable(name, table) for name, table in (compare or {}).items()}
    ours, theirs, files = [], {name: list[ak.Array]() for name in tables}, dict[str, None]()
    for events, found_detector in _chunks(inputs, detector, tracks, max_events, progress):
        truth = label_truth(events, found_detector)
        for name, table in tables.items():
            theirs[name].append(_compare(truth, table.rows_for(events)))
        result = reconstruct(events, hits=True, details=True, **options)
        ours.append(_follow(truth, result))
        files.update(dict.fromkeys(events["file"].tolist()))
    if not ours:
        raise InputError("the inputs hold no events")
    compared = {name: ak.concatenate(parts) for name, parts in theirs.items()}
    evaluation = Evaluation(ak.concatenate(ours), compared, list(files), result.attrs["provenance"])
    if output is not None:
        evaluation.write(output, overwrite)
    return evaluation


def _chunks(
    inputs: Inputs,
    detector: str | Path | Detector | None,
    tracks: str,
    max_events: int | None,
    progress: Progress | None,
) -> Iterator[tuple[ak.Array, Detector]]:
    if isinstance(inputs, ak.Array):
        events, found = as_events(inputs[:max_events], detector, tracks)
        for start, stop in _spans(ak.to_numpy(ak.num(events["hits"]))):
            yield events[start:stop], found
        return
    paths = [path for _, path in expand_inputs(inputs)]
    done, first = 0, None
    for opened, path in enumerate(paths, 1):
        with open_source(path, detector, tracks) as source:
            first = first or source.detector
            if source.detector != first:
                raise InputError(f"{path} is from {source.detector.name}, not {first.name}; evaluate them apart")
            counts = source.hit_counts()[: None if max_events is None else max_events - done]
            # Files not yet opened are taken to be as long as the others.
            total = min((done + len(counts)) * len(paths) // opened, max_events or np.inf)
            for start, stop in _spans(counts):
                yield source.read(start, stop, truth=True), first
                done += stop - start
                if progress:
                    progress(done, int(total))
        if done == max_events:
            return


def _spans(hit_counts: np.ndarray) -> Iterator[tuple[int, int]]:
    starts = np.flatnonzero(np.diff(np.cumsum(hit_counts) // CHUNK_HITS, prepend=-1)).tolist()
    return zip(starts, [*starts[1:], len(hit_counts)], strict=False)


def _matched(truth: Truth, clusters: Clusters) -> dict[str, ak.Array]:
    pairs = {"close_pairs": close_pairs(truth, clusters), "diphotons": diphotons(truth, clusters)}
    return match_clusters(truth, clusters) | pairs


def _compare(truth: Truth, table: ak.Array) -> ak.Array:
    return ak.Array(_matched(truth, label_clusters(truth, table["photons"], table["hit_photon"])))


def _follow(truth: Truth, result: ak.Array) -> ak.Array:
    """What `_compare` keeps, and what only our own result can tell."""
    selected = label_clusters(truth, result["photons"], result["hit_photon"])
    candidates = label_clusters(truth, result["candidates"], result["hit_candidate"])
    rows = Jagged.from_awkward(result["candidates"])
    columns = {
        **{name: column for name, column in rows.columns.items() if name.startswith("observables.")},
        "score": rows["score"],
        "track_distance": rows["track_distance"],
        "kind": truth.kind_of(candidates.lead),
        "pdg": np.append(truth.pdg, 0)[candidates.lead],
    }
    shown = (rows["energy_raw"] > SHOWN_ENERGIES[0]) & (rows["energy_raw"] <= SHOWN_ENERGIES[1])
    details = {
        "candidates": per_event(truth.n_events, candidates.event[shown], {k: v[shown] for k, v in columns.items()}),
        "losses": trace_losses(truth, result, selected, candidates),
        "pi0s": fitted_pi0s(truth, selected, result["pi0s"]),
    }
    return ak.Array(_matched(truth, selected) | details)
