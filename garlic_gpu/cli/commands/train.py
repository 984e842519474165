"""`garlic-gpu train`."""

from pathlib import Path
from typing import Annotated

import typer

from garlic_gpu.cli.options import (
    ConfigOption,
    DetectorOption,
    InputsArgument,
    MaxEventsOption,
    OverwriteOption,
    QuietOption,
    TracksOption,
)


def train(
    inputs: InputsArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    detector: DetectorOption = None,
    config: ConfigOption = None,
    start: Annotated[
        Path | None, typer.Option(help="A model to start from. Default: this detector's shipped one, else ILD's.")
    ] = None,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
    energy_only: Annotated[bool, typer.Option("--energy-only", help="Leave identification as it is.")] = False,
    variations: Annotated[int, typer.Option(min=0, help="How many varied copies of each event to add.")] = 4,
    count_hits: Annotated[
        bool | None,
        typer.Option(
            help="Let the energy use the number of hits: more precise, but only for events simulated as these were.",
            show_default="as this detector's starting model, else off",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Decides the validation split, the variations and the fit.")] = 0,
    note: Annotated[str, typer.Option(help="Text for the model card.")] = "",
    tracks: TracksOption = "file",
    max_events: MaxEventsOption = None,
    overwrite: OverwriteOption = False,
    quiet: QuietOption = False,
) -> None:
    """Fit identification and energy models, for both presets, to files with truth."""
    from garlic_gpu.cli.progress import progress_bar
    from garlic_gpu.training.trainer import train as train_model

    with progress_bar("Networks", quiet) as progress:
        card = train_model(
            inputs,
            output,
            detector=detector,
            config=config,
            start=start,
            from_scratch=from_scratch,
            energy_only=energy_only,
            variations=variations,
            count_hits=count_hits,
            seed=seed,
            tracks=tracks,
            max_events=max_events,
            note=note,
            overwrite=overwrite,
            progress=progress,
        )
    if quiet:
        return
    print(f"Wrote {output}: {card.detector}, trained on {card.training_events} events.")
    print(f"{f'On {card.validation_events} validation events':<32}{'paper':>8}{'best':>8}")
    for name in card.validation["best"]:
        figures = (card.validation[preset][name] for preset in ("paper", "best"))
        print(f"{name:<32}" + "".join(f"{'-' if value is None else f'{value:.1f}':>8}" for value in figures))


def register(app: typer.Typer) -> None:
    app.command()(train)
