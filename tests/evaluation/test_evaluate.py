import json
import shutil
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
from typer.testing import CliRunner

import garlic_gpu
from garlic_gpu.cli.app import app
from garlic_gpu.errors import ConfigError, GarlicError, InputError
from garlic_gpu.evaluation import job
from garlic_gpu.evaluation.metrics import DEFINITIONS
from garlic_gpu.io import PhotonTableWriter
from tests.plots.test_page import Parsed

DEMO = garlic_gpu.demo_file()
ODD_NAME = r"_<b>R&D $\x$"


@pytest.fixture(scope="module")
def events():
    return garlic_gpu.read(DEMO, truth=True)


@pytest.fixture(scope="module")
def result(events):
    return garlic_gpu.reconstruct(events, hits=True)


@pytest.fixture(scope="module")
def command(result, tmp_path_factory):
    """Evaluates a renamed copy of the demo file, against a table of the original in reverse order."""
    folder = tmp_path_factory.mktemp("evaluate")
    with PhotonTableWriter(folder / "own.parquet", result.attrs["provenance"]) as writer:
        writer.write(result[::-1])
    copy = shutil.copy(DEMO, folder / "<i>&amp;.root")
    arguments = ["evaluate", str(copy), "-o", str(folder / "out"), "--compare", f"{ODD_NAME}={folder}/own.parquet"]
    run = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert run.exit_code == 0
    return folder, arguments, run.stdout, json.loads((folder / "out/metrics.json").read_text())


def figures(metrics):
    return {name: metrics[name] for name in ("events", "true_photons", *DEFINITIONS)}


def test_a_table_of_our_own_scores_as_we_do(command):
    _, _, printed, metrics = command
    assert (metrics["format_version"], metrics["events"]) == (1, 8)
    assert metrics["efficiency"] > 85
    assert f"{metrics['efficiency']:.1f} ± {metrics['errors']['efficiency']:.1f}" in printed
    compared = metrics["compare"][ODD_NAME]
    assert compared == {name: metrics[name] for name in compared}


def test_the_losses_add_up_to_the_figures(command, events):
    metrics = command[3]
    fates = metrics["losses"]["photons"]
    assert sum(fates.values()) == metrics["true_photons"]
    assert 100 * fates["resolved"] / metrics["true_photons"] == pytest.approx(metrics["resolved"], abs=1e-3)
    true = garlic_gpu.evaluate(events).matches.true_photons
    assert sum(metrics["losses"]["energy_gev"].values()) == pytest.approx(ak.sum(true.deposited[true.energy > 0.5]))


def test_the_report_has_nine_figures_and_names_stay_text(command):
    page = Parsed((command[0] / "out/report.html").read_text("utf-8"))
    tags = [tag for tag, _ in page.tags]
    assert tags.count("img") == 9
    assert not {"b", "i", "script"} & set(tags)
    assert ODD_NAME in page.texts
    assert any(text.endswith("<i>&amp;.root") for text in page.texts)


def test_an_earlier_report_is_kept(command):
    folder, arguments, _, metrics = command
    assert "--overwrite" in str(CliRunner().invoke(app, [*arguments, "--max-events", "1"]).exception)
    assert json.loads((folder / "out/metrics.json").read_text()) == metrics
    with pytest.raises(GarlicError, match="is a file"):
        garlic_gpu.evaluate(DEMO, folder / "own.parquet" / "deeper")


def test_figures_agree_with_the_referee(command, result, shared_data, tmp_path):
    ak.to_parquet(result, tmp_path / "photons.parquet")
    referee = [sys.executable, shared_data.parent / "tools/referee.py", f"{DEMO}={tmp_path}/photons.parquet"]
    expected = json.loads(subprocess.run(referee, check=True, capture_output=True).stdout)
    assert figures(command[3]) == pytest.approx(figures(expected), abs=0.0051)


def test_chunks_and_files_change_nothing(command, events, monkeypatch):
    monkeypatch.setattr(job, "CHUNK_HITS", 25_000)
    seen = []
    copy = command[1][1]
    chunked = garlic_gpu.evaluate([DEMO, copy], max_events=10, progress=lambda *counts: seen.append(counts))
    monkeypatch.undo()
    whole = garlic_gpu.evaluate(ak.concatenate([events, events[:2]]))
    assert {**chunked.metrics, "inputs": None} == {**whole.metrics, "inputs": None}
    assert len(seen) > 2
    assert seen[-1] == (10, 10)


def test_an_event_without_photons_still_gives_a_report(events, tmp_path):
    empty = events[:1]
    for name in "hits", "tracks", "particles", "deposits":
        empty = ak.with_field(empty, empty[name][:, :0], name)
    evaluation = garlic_gpu.evaluate(empty, tmp_path, preset="paper")
    assert json.loads((tmp_path / "metrics.json").read_text(), parse_constant=pytest.fail)["efficiency"] is None
    assert "garlic-gpu paper" in repr(evaluation)
    assert "garlic-gpu paper" in Parsed(evaluation._repr_html_()).texts


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[1:], "no row for entry 0"),
        (lambda rows: ak.concatenate([rows, rows]), "no single row"),
        (lambda rows: ak.with_field(rows, rows.run + 1, "run"), "no row"),
        (lambda rows: ak.without_field(rows, "hit_photon"), "lacks hit_photon"),
        (lambda rows: ak.with_field(rows, rows.hit_photon[:, 1:], "hit_photon"), "other hits"),
        (lambda rows: ak.without_field(rows, ("photons", "position")), "needs photons with"),
        (lambda rows: ak.with_field(rows, rows.photons.energy * np.nan, ("photons", "energy")), "positive energy"),
    ],
)
def test_a_table_of_other_events_is_refused_by_name(events, result, spoil, message):
    with pytest.raises(InputError, match=f"'peer'.*{message}"):
        garlic_gpu.evaluate(events, compare={"peer": spoil(result)})


def test_bad_requests_are_refused(events, tmp_path):
    with pytest.raises(InputError, match="truth=True"):
        garlic_gpu.evaluate(garlic_gpu.read(DEMO, entry_stop=1))
    with pytest.raises(InputError, match="no events"):
        garlic_gpu.evaluate(events[:0])
    with pytest.raises(ConfigError, match="NAME=TABLE"):
        CliRunner().invoke(app, ["evaluate", str(DEMO), "-o", str(tmp_path), "--compare", "a"], catch_exceptions=False)
