import sys

import pytest

from garlic_gpu import io
from garlic_gpu.cli.app import main
from tests.io.toy import make_toy


@pytest.fixture(scope="session")
def toy_file(tmp_path_factory):
    return make_toy().write(tmp_path_factory.mktemp("toy") / "cld.root")


@pytest.fixture
def events(toy_file):
    return io.read_events(toy_file, truth=True)


@pytest.fixture
def read(tmp_path):
    """Writes a toy and reads it."""

    def write_and_read(toy, layout="current", **options):
        return io.read_events(toy.write(tmp_path / "toy.root", layout), **options)

    return write_and_read


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `garlic-gpu` through its entry point; gives the exit status, the output and the messages."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["garlic-gpu", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
