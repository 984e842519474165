"""A job over many inputs, from the list of files to the finished output."""

import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from garlic_gpu.atomic import check_target
from garlic_gpu.errors import ConfigError, GarlicError, InputError
from garlic_gpu.io import expand_inputs, open_source
from garlic_gpu.io.paths import is_url
from garlic_gpu.run.chunks import Chunk, Failure, Input, Job, Piece
from garlic_gpu.run.fingerprint import fingerprint
from garlic_gpu.run.in_process import run_in_process
from garlic_gpu.run.ledger import Forecast, Ledger, Summary
from garlic_gpu.run.locking import writing
from garlic_gpu.run.part_folder import PartFolder, part_folder
from garlic_gpu.run.resume import differences, refusal
from garlic_gpu.run.table_file import TableFile, table_file

Executor = Callable[[Job, Sequence[Chunk]], Generator[Piece | Failure, None, None]]
TABLE_SUFFIXES = {".parquet", ".root"}
OTHER_FORMATS = {".arrow", ".csv", ".feather", ".h5", ".hdf5", ".json", ".npz", ".parq", ".pq", ".slcio", ".txt"}


def _first_events(inputs: Sequence[Input], n_events: int, job: Job, ledger: Ledger) -> list[Input]:
    chosen = []
    for source in inputs:
        if n_events <= 0:
            break
        try:
            with open_source(source.file, job.detector, job.tracks) as opened:
                chosen.append(replace(source, limit=n_events))
                n_events -= opened.n_events
        except InputError as error:
            ledger.reject(source.file, str(error))
    return chosen


def _open_output(
    output: str | Path, inputs: Sequence[Input], job: Job, overwrite: bool, may_skip: bool
) -> AbstractContextManager[TableFile | PartFolder]:
    if Path(output).suffix.lower() in TABLE_SUFFIXES and not Path(output).is_dir():
        return table_file(Path(output), inputs, overwrite, may_skip)
    return part_folder(Path(output), inputs, job, overwrite, may_skip)


def _check_output(output: str | Path, files: Sequence[str], overwrite: bool) -> Path:
    path = Path(output).expanduser()
    if is_url(str(output)) or not str(output) or (path.suffix.lower() in OTHER_FORMATS and not path.is_dir()):
        raise ConfigError(f"cannot write '{output}': name a local .parquet file, .root file or folder")
    if path.is_file():
        check_target(path, overwrite or path.suffix.lower() not in TABLE_SUFFIXES, files)
    elif path.resolve() in {Path(file).parent for file in files}:
        raise GarlicError(f"{path} holds inputs; give the output a folder of its own")
    return path


def _check_settings(piece: Piece, job: Job, settings: dict[str, Any]) -> None:
    if (name := piece.detector.name) != (first := settings["detector"]["name"]):
        raise GarlicError(f"{piece.input.file} is from {name}, other inputs from {first}; run each detector apart")
    # A hit table keeps the tracks that it was written with, so their origin is the input's business.
    used = {key: value for key, value in piece.rows.attrs.get("provenance", {}).items() if key != "tracks"}
    if found := list(differences({key: settings.get(key) for key in used}, used)):
        raise refusal(
            f"{piece.input.file} was not reconstructed as the other inputs were",
            found,
            "Give every worker the same garlic-gpu and the same model, and run each detector apart.",
        )


def run_job(
    job: Job,
    inputs: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    executor: Executor = run_in_process,
    max_events: int | None = None,
    skip_bad_files: bool = False,
    overwrite: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
    notice: Callable[[str], None] = warnings.warn,
) -> Summary:
    """Only this process writes, so workers need not see the output, and a lost worker cannot damage it."""
    sources = [Input(index, *named) for index, named in enumerate(expand_inputs(inputs, notice))]
    path = _check_output(output, [source.file for source in sources], overwrite)
    ledger = Ledger(skip_bad_files, notice)
    for source in sources:  # a mistyped path should not surface hours into the run
        if not skip_bad_files and not is_url(source.file):
            fingerprint(source.file)
    if max_events is not None:
        sources = _first_events(sources, max_events, job, ledger)

    with _open_output(path, sources, job, overwrite, skip_bad_files) as sink:
        settings = job.describe(sink.detector) if sink.detector else None
        for part in sink.kept:
            ledger.events[part.file] += part.stop - part.start
            ledger.fingerprints[part.file] = part.fingerprint
        forecast = Forecast(sink.chunks, ledger.events)

        with closing(executor(job, sink.chunks)) as outcomes:
            for outcome in outcomes if sink.chunks else ():
                if (file := outcome.input.file) in ledger.skipped:
                    continue
                if isinstance(outcome, Piece):
                    if ledger.fingerprints.setdefault(file, outcome.fingerprint) == outcome.fingerprint:
                        settings = settings or job.describe(outcome.detector)
                        _check_settings(outcome, job, settings)
                        with writing(path):
                            sink.add(outcome, settings)
                        ledger.count(outcome)
                        progress(*forecast.after(outcome))
                        continue
                    outcome = Failure(outcome.input, f"{file} changed during the run; run again once it is complete")
                # Its parts go even if the run stops here, so that a mended file can take its place.
                with writing(path):
                    sink.drop(outcome.input)
                ledger.reject(file, outcome.message)

        if settings is None or not ledger.events:
            raise InputError("no input could be read, so nothing was written")
        provenance = {
            **settings,
            "max_events": max_events,
            "inputs": [
                {"dataset": source.dataset, "file": source.file, "n_events": ledger.events[source.file]}
                for source in sources
                if source.file not in ledger.skipped
            ],
            "skipped": [{"file": file, "reason": reason} for file, reason in ledger.skipped.items()],
        }
        with writing(path):
            sink.finish(provenance)
    return ledger.summary()
