"""`garlic-gpu reco`: files in, a photon table out."""

import signal
import time
from typing import Annotated

import typer

from garlic_gpu.cli import options


def reco(
    inputs: options.InputsArgument,
    output: Annotated[
        str,
        typer.Option(
            "--output", "-o", metavar="OUT", help="A .parquet file, a .root file, or a folder that a rerun resumes."
        ),
    ],
    detector: options.DetectorOption = None,
    preset: options.PresetOption = None,
    config: options.ConfigOption = None,
    model: options.ModelOption = None,
    min_score: options.MinScoreOption = None,
    tracks: options.TracksOption = "file",
    hits: Annotated[bool, typer.Option("--hits", help="Also write each hit's photon, as hit_photon.")] = False,
    max_events: options.MaxEventsOption = None,
    device: options.DeviceOption = "auto",
    threads: options.ThreadsOption = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Use N processes on this machine; with a GPU, they read for it."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use the Dask cluster at tcp://HOST:PORT.")
    ] = None,
    skip_bad_files: Annotated[
        bool, typer.Option("--skip-bad-files", help="Leave out and record unreadable inputs; exit with status 3.")
    ] = False,
    overwrite: options.OverwriteOption = False,
    quiet: options.QuietOption = False,
) -> None:
    """Reconstruct the photons in EDM4hep files or hit tables."""
    # A batch system's first warning: clean up as for Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.perf_counter()
    from garlic_gpu.cli.progress import console, progress_bar
    from garlic_gpu.run.files import reconstruct_files

    try:
        with progress_bar("Events", quiet) as progress:
            summary = reconstruct_files(
                inputs,
                output,
                preset=preset,
                config=config,
                min_score=min_score,
                detector=detector,
                model=model,
                device=device,
                threads=threads,
                tracks=tracks,
                hits=hits,
                workers=workers,
                scheduler=scheduler,
                max_events=max_events,
                skip_bad_files=skip_bad_files,
                overwrite=overwrite,
                progress=progress,
                notice=console.print,
            )
    except KeyboardInterrupt:
        console.print("Interrupted. A folder keeps its finished parts, and the same command resumes it.")
        raise typer.Exit(130) from None

    if not quiet:
        n_kept = summary.n_events - summary.n_new_events
        console.print(
            f"{summary.n_new_photons:,} photons in {summary.n_new_events:,} events, {time.perf_counter() - began:.1f} s"
            + (f"; {n_kept:,} events were already done" if n_kept else "")
            + f". {output} holds {summary.n_events:,} events from {summary.n_files:,} file(s)."
        )
    if summary.skipped:
        console.print(f"{len(summary.skipped):,} file(s) skipped; the output lists them and has none of their events.")
        raise typer.Exit(3)


def register(app: typer.Typer) -> None:
    app.command()(reco)
