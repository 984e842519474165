"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import awkward as ak
import pytest
from typer.testing import CliRunner

import garlic_gpu
from garlic_gpu.cli.app import app
from garlic_gpu.leakage import SAMPLE_FOLDER

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Examples that need minutes of Geant4, a cluster, or the user's own detector or model are only parsed.
TOO_LARGE = r"simulate|--scheduler|--workers|mine\.|--model|leakage.(train|study)|leakage_study"


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def commands():
    lines = (
        line for page in PAGES for block in blocks(page, "sh|bash") for line in block.replace("\\\n", "").splitlines()
    )
    return sorted(
        {shlex.join(shlex.split(line, comments=True)[1:]) for line in lines if line.startswith("garlic-gpu ")}
    )


def run(*arguments):
    outcome = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert outcome.exit_code == 0, outcome.output


@pytest.fixture
def users_folder(tmp_path, monkeypatch):
    """Gives a function that puts there the inputs that an example names."""
    monkeypatch.chdir(tmp_path)

    def provide(text):
        inputs = re.sub(r"(-o |output=\"|_table\(\")\S+", "", text)
        for name in set(re.findall(r"[\w.]+\.(?:root|parquet|txt)\b", inputs)):
            if name.endswith(".root"):
                shutil.copyfile(garlic_gpu.demo_file(), name)
            elif name.endswith(".txt"):
                Path(name).write_text(str(garlic_gpu.demo_file()))
            elif "leakage" in text:
                shutil.copyfile(SAMPLE_FOLDER / "spectrum_angles.parquet", name)
            else:
                run("reco", str(garlic_gpu.demo_file()), "-o", name, "--hits", "--quiet")

    return provide


@pytest.mark.parametrize("command", commands())
def test_command(command, users_folder):
    if re.search(TOO_LARGE, command):
        run(*shlex.split(command), "--help")
    else:
        users_folder(command)
        run(*shlex.split(command))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python(page, users_folder):
    names = {"__name__": "__main__", "garlic_gpu": garlic_gpu, "ak": ak}
    for block in blocks(page, "python"):
        code = compile(block, str(page), "exec")
        if not re.search(TOO_LARGE, block):
            users_folder(block)
            exec(code, names)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
