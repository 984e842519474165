"""Imports run one way, and the command line starts without the heavy ones."""

import ast
import subprocess
import sys
from pathlib import Path

import garlic_gpu

ORDER = [
    *("errors", "atomic", "tuning", "data", "settings", "config", "compute", "detector", "stages", "models"),
    *("leakage", "networks", "pipeline", "tables", "display", "io", "engine", "api", "run", "plots", "evaluation"),
    *("training", "simulation", "study", "cli", "__main__"),
]
PACKAGE = Path(garlic_gpu.__file__).parent


def imports():
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((home, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((home, f"{node.module}.{alias.name}") for alias in node.names)


def test_each_part_imports_only_those_before_it():
    ours = {(home, name.split(".")[1]) for home, name in imports() if name.startswith("garlic_gpu.")}
    assert len(ours) > 50
    assert [pair for pair in ours if pair[1] != "__version__" and ORDER.index(pair[1]) > ORDER.index(pair[0])] == []


def test_only_compute_knows_the_compilers():
    assert {home for home, name in imports() if name.split(".")[0] in ("numba", "cupy", "cupyx")} == {"compute"}


def loaded_by(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_help_imports_nothing_heavy():
    loaded = loaded_by("sys.argv[1:] = ['--help']; from garlic_gpu.cli.app import main; main()")
    assert "typer" in loaded
    assert not loaded & {"numpy", "awkward", "torch", "numba", "uproot", "matplotlib", "dask", "pyarrow"}


def test_the_pipeline_needs_no_file_or_cluster_library():
    loaded = loaded_by("import garlic_gpu.tables")
    assert "torch" in loaded
    assert not loaded & {"awkward", "uproot", "coffea", "dask", "matplotlib", "pyarrow"}
