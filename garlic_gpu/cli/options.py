"""Options that several commands share. The default goes in the signature: `preset: PresetOption = None`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

InputsArgument = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT",
        help="ROOT files, folders, globs, URLs, lists (.txt, .list), coffea filesets (.json) or hit tables (.parquet).",
        show_default=False,
    ),
]
DetectorOption = Annotated[
    str | None,
    typer.Option(
        "--detector", metavar="NAME|FILE", help="A shipped detector or a TOML description.", show_default="recognised"
    ),
]
PresetOption = Annotated[
    Literal["best", "paper"] | None,
    typer.Option("--preset", help="The settings to start from.", show_default="the config file's, else best"),
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="TOML file of settings that replace the preset's.")
]
ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="PATH", help="A model that `train` wrote.", show_default="the shipped one"),
]
MinScoreOption = Annotated[
    float | None,
    typer.Option(
        "--min-score",
        metavar="X",
        help="Least score of a photon, 0 to 1. Raise it for purity, lower it for efficiency.",
        show_default="the preset's",
    ),
]
DeviceOption = Annotated[
    Literal["auto", "cpu", "cuda"], typer.Option("--device", help="Where to compute; auto takes a GPU if there is one.")
]
ThreadsOption = Annotated[
    int | None,
    typer.Option("--threads", metavar="N", min=1, help="CPU threads that compute.", show_default="the free cores"),
]
TracksOption = Annotated[
    Literal["file", "none", "truth"],
    typer.Option("--tracks", help="The file's tracks, no tracks, or tracks made from simulation truth."),
]
MaxEventsOption = Annotated[
    int | None, typer.Option("--max-events", metavar="N", min=1, help="Stop after the first N events of all inputs.")
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace existing output.")]
QuietOption = Annotated[bool, typer.Option("--quiet", "-q", help="No progress bar or summary.")]
