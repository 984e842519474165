"""What a file holds, which detector it matches, and whether `reco` and `train` can use it."""

import os
from collections.abc import Callable
from contextlib import closing
from typing import Any

import awkward as ak

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import InputError
from garlic_gpu.io import contents, parquet
from garlic_gpu.io.edm4hep import Edm4hepSource
from garlic_gpu.io.hit_table import HitTableSource
from garlic_gpu.io.paths import existing_file, is_parquet, local_path
from garlic_gpu.io.photon_table import load_photon_table
from garlic_gpu.io.recognition import known_detectors, recognise
from garlic_gpu.io.root_stores import NTupleStore, open_store
from garlic_gpu.io.source import Source
from garlic_gpu.io.store import Store

TRIED_EVENTS = 10
KINDS = (contents.CALIBRATED, contents.SIMULATED, contents.TRACKS, contents.PARTICLES)


def inspect_file(path: str | os.PathLike[str], detector: Detector | None = None) -> dict[str, Any]:
    """A JSON-able report. The verdicts come from reading the first events as `reco` and `train` would."""
    if os.path.isdir(local_path(path)):  # noqa: PTH112 - a URL is no Path
        return _photon_table(os.fspath(path))
    name = existing_file(path)
    if is_parquet(name):
        with parquet.open_parquet(name) as file:
            if "photons" in file.schema_arrow.names:
                return _photon_table(name)
        return _hit_table(name, detector)
    with closing(open_store(name)) as store:
        return _photon_table(name) if "photons_energy" in store.lists() else _edm4hep(store, detector)


def _edm4hep(store: Store, named: Detector | None) -> dict[str, Any]:
    stop = min(store.n_events, TRIED_EVENTS)
    report = {
        "file": store.name,
        "format": f"EDM4hep, {'RNTuple' if isinstance(store, NTupleStore) else 'TTree'}",
        "events": store.n_events,
        "collections": {
            kind: {name: _per_event(store, name, stop) for name in contents.collections_of(store, kind)}
            for kind in KINDS
        },
    }
    try:
        detector = recognise(store, named)
    except InputError as error:
        refusal = {"usable": False, "options": [], "reason": str(error)}
        return {**report, "detector": None, "reco": refusal, "train": refusal}
    verdicts = _verdicts(lambda tracks: Edm4hepSource(store, detector, tracks), detector)
    # Names alone may have chosen the detector, so only hits that were read vouch for it.
    fits = "do not fit detector" not in verdicts["reco"]["reason"]
    return {**report, "detector": detector.name if fits else None, **verdicts}


def _per_event(store: Store, name: str, stop: int) -> float:
    return round(float(store.counts(name, 0, stop).sum()) / max(stop, 1), 1)


def _hit_table(name: str, named: Detector | None) -> dict[str, Any]:
    with HitTableSource(name, named, "file") as source:
        report = {
            "file": name,
            "format": f"hit table, version {source.stamp.get('format_version', 1)}",
            "events": source.n_events,
            "columns": source.columns,
            "tracks": source.tracks,
            "detector": source.detector.name,
        }
        return report | _verdicts(lambda _: source, source.detector)


def _photon_table(name: str) -> dict[str, Any]:
    table = load_photon_table(name)
    provenance = table.attrs["provenance"]
    detector = provenance.get("detector")
    refusal = {"usable": False, "options": [], "reason": "this is what `reco` writes; open it with garlic_gpu.load"}
    return {
        "file": name,
        "format": f"photon table, version {provenance.get('format_version', 1)}",
        "events": len(table),
        "columns": table.fields,
        "photons": int(ak.sum(ak.num(table.photons))),
        "tracks": provenance.get("tracks"),
        "detector": detector.get("name") if isinstance(detector, dict) else detector,
        "reco": refusal,
        "train": refusal,
    }


def _verdicts(open_with: Callable[[str], Source], detector: Detector) -> dict[str, dict[str, Any]]:
    verdicts = {"reco": _verdict(open_with, truth=False), "train": _verdict(open_with, truth=True)}
    if verdicts["reco"]["usable"] and detector.name not in (known.name for known in known_detectors()):
        verdicts["reco"]["options"] += ["--model", "MODEL"]
    return verdicts


def _verdict(open_with: Callable[[str], Source], truth: bool) -> dict[str, Any]:
    reasons = []
    for tracks in ("file", "truth") if truth else ("file", "truth", "none"):
        try:
            open_with(tracks).read(0, TRIED_EVENTS, truth)
        except InputError as error:
            reasons.append(str(error))
        else:
            return {"usable": True, "options": ["--tracks", tracks] if reasons else [], "reason": "".join(reasons[:1])}
    return {"usable": False, "options": [], "reason": reasons[0]}


def report_text(report: dict[str, Any]) -> str:
    lines = [report["file"]]

    def line(label: str, value: object) -> None:
        lines.append(f"  {label + ':':<10}{value}")

    for key in ("format", "events", "photons", "tracks"):
        if report.get(key) is not None:
            line(key, report[key])
    if "columns" in report:
        line("columns", ", ".join(report["columns"]))
    for kind, held in report.get("collections", {}).items():
        lines.append(f"  {kind}{', per event in the first events:' if held else ': none'}")
        lines += [f"    {name:<40} {count:>9g}" for name, count in held.items()]
    line("detector", report["detector"] or "unknown")
    for command in ("reco", "train"):
        verdict = report[command]
        answer = f"yes, with {' '.join(verdict['options'])}" if verdict["options"] else "yes"
        reason = verdict["reason"].removeprefix(report["file"] + ": ").replace(report["file"], "the file")
        line(command, answer if verdict["usable"] else f"no: {reason}")
    return "\n".join(lines)
