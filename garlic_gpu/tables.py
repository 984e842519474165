"""From what the stages found on the device to flat columns on the host: one batch's part of the photon table."""

import numpy as np

from garlic_gpu.compute import Array, Device
from garlic_gpu.config import Config
from garlic_gpu.detector import helix
from garlic_gpu.detector.description import Detector
from garlic_gpu.networks import Networks
from garlic_gpu.pipeline import Found, best, paper
from garlic_gpu.stages import axes, conversions, observables, photons, pi0s
from garlic_gpu.stages import clusters as cluster
from garlic_gpu.stages.batch import Batch
from garlic_gpu.stages.cut_flow import count_cut_flow
from garlic_gpu.stages.index import SOURCE, Index, build_index
from garlic_gpu.stages.photons import Scored, label_input_hits, rank
from garlic_gpu.stages.tracks import Tracks, project_tracks

Columns = dict[str, np.ndarray]
Table = tuple[np.ndarray | None, Columns]
"""The number of rows in each event, or None for one each, and the columns. A list of numbers has the column ''."""
PRESETS = {"paper": paper, "best": best}
_MOMENTUM = ("px", "py", "pz")
_POSITION = ("position.x", "position.y", "position.z")


def _named(names: tuple[str, ...], rows: np.ndarray) -> Columns:
    # A pair's mass is a small difference of large squares, so four-momenta stay in double precision.
    dtypes = (np.float64 if name in ("energy", *_MOMENTUM) else np.float32 for name in names)
    return {name: column.astype(dtype) for name, column, dtype in zip(names, rows.T, dtypes, strict=True)}


def _counts(n_events: int, event: np.ndarray) -> np.ndarray:
    return np.bincount(event.astype(np.int64), minlength=n_events)


def _photon_table(n_events: int, rows: np.ndarray) -> Table:
    position = rows[:, : photons.Z + 1]
    momentum = position * (rows[:, photons.ENERGY] / np.linalg.norm(position, axis=1))[:, None]
    columns = _named(photons.COLUMNS + _MOMENTUM, np.column_stack([rows, momentum]))
    columns["n_hits"] = columns["n_hits"].astype(np.int32)
    order = ("energy", "energy_raw", "energy_error", *_MOMENTUM, *_POSITION, "score", "n_hits", "track_distance")
    return _counts(n_events, rows[:, photons.EVENT]), {name: columns[name] for name in order}


def _pair_table(
    offsets: np.ndarray, partner: np.ndarray, leads: np.ndarray, columns: Columns, names: tuple[str, str]
) -> Table:
    """A row for each pair, from the member that `leads`; `names` are for both members' numbers in the event."""
    lead = np.flatnonzero((partner >= 0) & leads)
    event = np.searchsorted(offsets, lead, "right") - 1
    members = {
        name: (member - offsets[event]).astype(np.int32)
        for name, member in zip(names, (lead, partner[lead]), strict=True)
    }
    return _counts(len(offsets) - 1, event), {name: column[lead] for name, column in columns.items()} | members


def _track_tables(index: Index, batch: Batch, tracks: Tracks, found: Found, config: Config) -> dict[str, Table]:
    device, offsets, electrons = index.device, batch.track_offsets, found.clustering.electrons
    on_device = helix.helices_from_states(device, index.geometry, device.upload(batch.first_states))
    pairs = conversions.find_conversions(device, index.geometry, on_device, tracks.offsets, config.conversions)
    partner, rows, track, shower = map(device.download, (*pairs, electrons.tracks, electrons.clusters.rows))
    at_start = device.download(on_device[electrons.tracks])
    positive = batch.first_states[4] > 0

    # A conversion's energy is its tracks', so they are not listed again as electrons.
    alone = partner[track] < 0
    track, shower, at_start = track[alone], shower[alone], at_start[alone]
    momentum = at_start[:, helix.DX : helix.DZ + 1] * at_start[:, helix.MOMENTUM, None]
    event = shower[:, cluster.EVENT].astype(np.int64)
    columns = _named((*_POSITION, "energy", *_MOMENTUM), np.column_stack([shower[:, : cluster.ENERGY + 1], momentum]))
    numbers = {
        "charge": np.where(positive[track], 1, -1),
        "track": track - offsets[event],
        "n_hits": shower[:, cluster.N_HITS],
    }
    columns |= {name: values.astype(np.int32) for name, values in numbers.items()}
    names = "positive_track", "negative_track"
    return {
        "electrons": (_counts(batch.n_events, event), columns),
        "conversions": _pair_table(offsets, partner, positive, _named(conversions.COLUMNS, rows), names),
    }


def _pi0_table(device: Device, rows: Array, starts: Array, config: Config) -> Table:
    if config.preset == "paper":  # its energies are a fifth low, so the pairs that passed would be chance ones
        rows, starts = rows[:0], device.xp.zeros(len(starts), np.int32)
    partner, fitted, offsets = map(device.download, (*pi0s.find_pi0s(device, rows, starts, config.pi0s), starts))
    leads, names = partner > np.arange(len(partner)), ("first_photon", "second_photon")
    return _pair_table(offsets, partner, leads, _named(pi0s.COLUMNS, fitted), names)


def _detail_tables(index: Index, batch: Batch, tracks: Tracks, found: Found, candidates: Scored) -> dict[str, Table]:
    device, xp, hit_counts = index.device, index.device.xp, np.diff(batch.hit_offsets)
    ranked, starts = rank(index, candidates, candidates.rows[:, photons.ENERGY] > 0)
    counts, columns = _photon_table(batch.n_events, device.download(candidates.rows[ranked]))
    observed = device.download(observables.observe(index, candidates.clusters, tracks)[ranked])
    columns |= _named(tuple(f"observables.{name}" for name in observables.NAMES), observed)
    vetoed = xp.zeros(len(index), np.bool_)
    if found.clustering.vetoed is not None:
        vetoed[index.tags[:, SOURCE]] = found.clustering.vetoed
    seeds, helices = device.download(found.clustering.seeds), device.download(tracks.helices)
    impacts = _named(("x", "y", "z", "dx", "dy", "dz", "momentum"), helices[:, [*range(helix.OMEGA), helix.MOMENTUM]])
    impacts |= {"charge": np.sign(helices[:, helix.OMEGA]).astype(np.int32), "reaches": helices[:, helix.REACHES] > 0}
    return {
        "seeds": (_counts(batch.n_events, seeds[:, axes.EVENT]), _named(("x", "y", "z"), seeds[:, : axes.Z + 1])),
        "impacts": (np.diff(batch.track_offsets), impacts),
        "candidates": (counts, columns),
        "hit_candidate": (hit_counts, {"": device.download(label_input_hits(index, candidates, ranked, starts))}),
        "hit_vetoed": (hit_counts, {"": device.download(vetoed)}),
    }


def reconstruct_batch(
    batch: Batch, device: Device, detector: Detector, config: Config, networks: Networks, hits: bool, details: bool
) -> dict[str, Table]:
    index = build_index(device, detector, batch)
    tracks = project_tracks(index, batch)
    found = PRESETS[config.preset](index, tracks, config, networks, details)
    ranked, starts = rank(index, found.scored, found.is_photon)
    rows, clustering = found.scored.rows[ranked], found.clustering
    tables = {"photons": _photon_table(batch.n_events, device.download(rows))}
    tables |= _track_tables(index, batch, tracks, found, config)
    tables["pi0s"] = _pi0_table(device, rows, starts, config)

    steps = clustering.electrons, clustering.vetoed, clustering.preclusters, clustering.seeds, clustering.clusters
    cut_flow = {"hits": np.diff(batch.hit_offsets), "tracks": np.diff(batch.track_offsets)}
    cut_flow |= count_cut_flow(index, *steps) | {"photons": np.diff(device.download(starts))}
    tables["cut_flow"] = None, {name: counts.astype(np.int32) for name, counts in cut_flow.items()}
    if hits:
        labels = device.download(label_input_hits(index, found.scored, ranked, starts))
        tables["hit_photon"] = np.diff(batch.hit_offsets), {"": labels}
    if details and found.candidates is not None:
        tables |= _detail_tables(index, batch, tracks, found, found.candidates)
    return tables
