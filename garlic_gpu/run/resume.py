"""Which events a folder still lacks, and whether its parts may be mixed with new ones."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

from garlic_gpu.detector.description import Detector
from garlic_gpu.errors import GarlicError
from garlic_gpu.run.chunks import BadFileError, Chunk, Input, Job
from garlic_gpu.run.fingerprint import fingerprint
from garlic_gpu.run.parts import Part, read_part

SHOWN_DIFFERENCES = 8


def differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif json.dumps(old) != json.dumps(new):
        yield f"{name} was {json.dumps(old)}, and is now {json.dumps(new)}"


def refusal(reason: str, found: Sequence[str], remedy: str) -> GarlicError:
    more = [f"and {len(found) - SHOWN_DIFFERENCES} more"] if len(found) > SHOWN_DIFFERENCES else []
    return GarlicError("\n  ".join([f"{reason}:", *found[:SHOWN_DIFFERENCES], *more]) + f"\n{remedy}")


def _gaps(source: Input, parts: Sequence[Part]) -> Iterator[Chunk]:
    entry = 0
    for part in parts:
        if part.start > entry:
            yield Chunk(source, entry, part.start)
        entry = part.stop
    if not parts or parts[0].n_events is None or entry < source.end(parts[0].n_events):
        yield Chunk(source, entry)


def _input_differences(file: str, source: Input | None, parts: Sequence[Part], may_skip: bool) -> Iterator[str]:
    alone = f"(delete part-*-{parts[0].tag}-*.parquet to forget this input alone)"
    if source is None or (source.limit is not None and parts[-1].stop > source.limit):
        yield f"{file} has events in the folder that this run does not ask for {alone}"
        return
    if any(later.start < earlier.stop for earlier, later in pairwise(parts)):
        yield f"{file} has events in two parts {alone}"
    try:
        now = fingerprint(file)
    except BadFileError:
        if may_skip:  # out of reach is not changed: finished work is kept
            return
        raise
    if changed := next((part for part in parts if part.fingerprint != now), None):
        yield f"{file} has changed: it had {changed.fingerprint}, and now has {now} {alone}"


def resume(
    folder: Path, paths: Sequence[Path], inputs: Sequence[Input], job: Job, may_skip: bool
) -> tuple[dict[Path, Part], list[Chunk], Detector | None]:
    """The parts that stay, the chunks to do, and the parts' detector."""
    parts: dict[Path, Part] = {}
    by_file: dict[str, list[Part]] = defaultdict(list)
    found: dict[str, None] = {}
    detector, compared = None, None
    for path in paths:
        parts[path], old = read_part(path)
        by_file[parts[path].file].append(parts[path])
        if detector is None:
            detector = job.detector or Detector.checked(old["detector"], str(path))
            settings = job.describe(detector)
        if old != compared:
            found |= dict.fromkeys(differences({key: old.get(key) for key in settings}, settings))
            compared = old

    for of_file in by_file.values():
        of_file.sort(key=lambda part: part.start)
    wanted = {source.file: source for source in inputs}
    with ThreadPoolExecutor(16) as threads:  # remote files answer slowly
        for lines in threads.map(
            lambda file: list(_input_differences(file, wanted.get(file), by_file[file], may_skip)), by_file
        ):
            found |= dict.fromkeys(lines)
    if found:
        raise refusal(
            f"{folder} holds results that cannot be mixed with this run's",
            list(found),
            "Choose another output, or pass --overwrite to start afresh.",
        )
    return parts, [chunk for source in inputs for chunk in _gaps(source, by_file[source.file])], detector
