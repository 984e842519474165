"""Finds the simulation packages and Geant4's data sets, or says how to install them."""

import os
from importlib.util import find_spec
from pathlib import Path

from garlic_gpu.errors import GarlicError

# Variable: (folder, which Geant4's own downloads prefix with G4; conda-forge package)
DATA_SETS = {
    "G4LEDATA": ("EMLOW8.8", "geant4-data-emlow=8.8.0"),
    "G4ENSDFSTATEDATA": ("ENSDFSTATE3.0", "geant4-data-ensdfstate=3.0.0"),
    "G4PARTICLEXSDATA": ("PARTICLEXS4.2", "geant4-data-particlexs=4.2.0"),
    "G4LEVELGAMMADATA": ("PhotonEvaporation6.1.2", "geant4-data-photonevaporation=6.1.2"),
    "G4SAIDXSDATA": ("SAIDDATA2.0", "geant4-data-saiddata=2.0.0"),
}


def geant4_environment(jets: bool = False) -> dict[str, str]:
    """The variables that a worker needs. With them, geant4-pybind neither prompts nor downloads."""
    for module in ("geant4_pybind", "pythia8mc")[: 1 + jets]:
        if find_spec(module) is None:
            raise GarlicError(f"simulate needs {module}: pip install 'garlic-gpu[simulation]'")
    found = {variable: _find(variable, folder) for variable, (folder, _) in DATA_SETS.items()}
    if missing := [folder for variable, (folder, _) in DATA_SETS.items() if not found[variable]]:
        raise GarlicError(
            f"Geant4's data sets {', '.join(missing)} were not found. Install them with\n"
            f"  micromamba create -p ~/g4data -c conda-forge {' '.join(package for _, package in DATA_SETS.values())}\n"
            "  export GEANT4_DATA_DIR=~/g4data/share/Geant4/data"
        )
    return {**found, "GEANT4_DATA_DIR": str(Path(found["G4LEDATA"]).parent)}


def _find(variable: str, folder: str) -> str:
    roots = os.environ.get("GEANT4_DATA_DIR"), "~/.geant4_pybind"
    places = [
        os.environ.get(variable),
        *(f"{root}/{prefix}{folder}" for root in roots if root for prefix in ("", "G4")),
    ]
    paths = (Path(place).expanduser() for place in places if place)
    return next((str(path.resolve()) for path in paths if path.is_dir()), "")
