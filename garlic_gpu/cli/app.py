"""The `garlic-gpu` command: gathers the subcommands and turns errors into messages and exit statuses."""

import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from garlic_gpu import __version__
from garlic_gpu.cli import commands
from garlic_gpu.errors import ConfigError, GarlicError
from garlic_gpu.tuning import collect_garbage_rarely

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in pkgutil.iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{module.name}").register(app)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Photon reconstruction in granular silicon-tungsten calorimeters. Units are GeV, mm, ns, rad and tesla."""


def main() -> None:
    collect_garbage_rarely()
    try:
        app(prog_name="garlic-gpu")
    except (GarlicError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
