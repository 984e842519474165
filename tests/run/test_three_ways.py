"""The real reconstruction through the command line, the Python call and the coffea processor."""

import json
import shutil
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
from coffea.nanoevents import BaseSchema, EDM4HEPSchema
from coffea.processor import DaskExecutor, FuturesExecutor, IterativeExecutor, Runner
from typer.testing import CliRunner

import garlic_gpu
from garlic_gpu.cli.app import app
from garlic_gpu.errors import GarlicError
from garlic_gpu.run import dataset_tables
from garlic_gpu.run.cluster import local_cluster


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs").resolve()
    return [str(shutil.copyfile(garlic_gpu.demo_file(), folder / name)) for name in ("a.root", "b.root")]


@pytest.fixture(scope="module")
def expected(files):
    events = ak.concatenate([garlic_gpu.read(file) for file in files])
    result = garlic_gpu.reconstruct(events, device="cpu", hits=True)
    assert ak.all(ak.num(result.photons) > 5)
    return result


@pytest.fixture(scope="module")
def client(expected):  # the kernels are compiled by then, so the workers only load them
    with local_cluster(2) as client:
        yield client


def run(executor, fileset, processor, schema=BaseSchema, **options):
    return Runner(executor, schema=schema, chunksize=3, **options)(fileset, processor, treename="events")


def iterative():
    return IterativeExecutor(status=False, retries=0)


def command(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def assert_identical(table, expected):
    table = garlic_gpu.load(table)
    assert table.fields == expected.fields
    assert ak.array_equal(table, expected, check_parameters=False, equal_nan=True, check_regular=False)


def test_plain_reco_is_identical_and_imports_neither_dask_nor_coffea(files, expected, tmp_path):
    output = tmp_path / "photons.parquet"
    done = command("-X", "importtime", "-m", "garlic_gpu", "reco", *files, "-o", output, "--hits", "--device=cpu")
    assert done.returncode == 0, done.stderr[-2000:]
    assert f"{ak.count(expected.photons.energy):,} photons in 16 events" in done.stderr
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "uproot" in imported and not imported & {"dask", "distributed", "coffea"}
    assert_identical(output, expected)


def test_reco_on_a_scheduler_is_identical(client, files, expected, tmp_path):
    (fileset := tmp_path / "fileset.json").write_text(json.dumps({"one": files[:1], "two": files[1:]}))
    arguments = [fileset, "-o", tmp_path / "photons.root", "--hits", "--device=cpu", "--scheduler"]
    done = CliRunner().invoke(app, ["reco", *map(str, arguments), client.scheduler.address], catch_exceptions=False)
    assert done.exit_code == 0
    assert_identical(tmp_path / "photons.root", expected)
    inputs = garlic_gpu.load(tmp_path / "photons.root").attrs["provenance"]["inputs"]
    assert [each["dataset"] for each in inputs] == ["one", "two"]


def test_processor_on_two_workers_is_identical(client, files, expected, tmp_path):
    processor = garlic_gpu.GarlicProcessor(device="cpu", hits=True, output=tmp_path)
    out = run(DaskExecutor(client=client, status=False), {"/ILD/4q": files}, processor)["/ILD/4q"]
    assert [path.name for path in tmp_path.iterdir()] == ["%2FILD%2F4q"]
    assert_identical(out["table"], expected)

    photons = expected.photons
    assert (out["n_events"], out["n_photons"]) == (16, ak.count(photons.energy))
    assert out["files"] == dict.fromkeys(files, 8)
    assert out["cut_flow"] == {step: ak.sum(expected.cut_flow[step]) for step in expected.cut_flow.fields}
    a, b = ak.unzip(ak.combinations(ak.values_astype(photons, np.float64), 2))
    for name, values in {
        "energy": photons.energy,
        "cos_theta": photons.costheta,
        "score": photons.score,
        "multiplicity": ak.num(photons),
        "diphoton_mass": 2 * np.sqrt(a.energy * b.energy) * np.sin(a.deltaangle(b) / 2),
    }.items():
        histogram = out["histograms"][name]
        counts, _ = np.histogram(ak.to_numpy(ak.ravel(values)), histogram.axes[0].edges)
        assert counts.sum() > 0 and np.abs(histogram.values() - counts).sum() <= 4, name  # rounding at an edge


@pytest.mark.parametrize(
    ("executor", "schema"), [(iterative(), EDM4HEPSchema), (FuturesExecutor(workers=1, status=False), BaseSchema)]
)
def test_other_executors_and_schemas(executor, schema, files, expected, tmp_path):
    processor = garlic_gpu.GarlicProcessor(device="cpu", hits=True, output=tmp_path)
    assert_identical(run(executor, {"data": files[:1]}, processor, schema)["data"]["table"], expected[:8])


def test_a_large_chunk_is_done_in_portions(files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("garlic_gpu.run.processor.LARGE_CHUNK", 2)
    monkeypatch.setattr("garlic_gpu.run.processor.CHUNK_HITS", 100)
    out = run(iterative(), {"data": files[:1]}, garlic_gpu.GarlicProcessor(device="cpu", hits=True, output=tmp_path))
    assert len(list(tmp_path.glob("data/*.parquet"))) > 3 and out["data"]["n_events"] == 8
    assert_identical(out["data"]["table"], expected[:8])


def test_reconstruct_inside_a_users_processor(files, expected):
    def energies(events):
        return {"energies": garlic_gpu.reconstruct(events[1:], device="cpu").photons.energy.tolist()}

    found = run(iterative(), {"data": files[:1]}, energies)["energies"]
    assert found == expected.photons.energy[[1, 2, 4, 5, 7]].tolist()


def test_processor_counts_a_repeated_file_once_and_keeps_existing_tables(files, expected, tmp_path):
    (link := tmp_path / "link.root").symlink_to(files[0])
    options = {"device": "cpu", "hits": True, "output": tmp_path / "tables"}
    with pytest.warns(UserWarning, match="a.root is listed more than once"):
        out = run(iterative(), {"data": [files[0], str(link)]}, garlic_gpu.GarlicProcessor(**options))["data"]
    assert out["n_events"] == out["histograms"]["multiplicity"].sum(flow=True) == 8
    assert_identical(out["table"], expected[:8])

    with pytest.raises(Exception, match="overwrite=True"):
        run(iterative(), {"data": files[1:]}, garlic_gpu.GarlicProcessor(**options))
    assert_identical(out["table"], expected[:8])
    run(iterative(), {"data": files[1:]}, garlic_gpu.GarlicProcessor(**options, overwrite=True))
    assert_identical(out["table"], expected[8:])


def test_skipbadfiles_does_not_swallow_a_full_disk(files, tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(dataset_tables, "write_part", full)
    with pytest.raises(Exception, match=r"cannot write .* No space left"):
        run(iterative(), {"data": files}, garlic_gpu.GarlicProcessor(output=tmp_path), skipbadfiles=True)


def test_min_score_and_tracks_reach_the_reconstruction(files, tmp_path):
    arguments = ["reco", files[0], "-o", str(tmp_path / "out"), "--device=cpu", "--max-events=2", "--preset=paper"]
    CliRunner().invoke(app, [*arguments, "--min-score=0.95", "--tracks=none"], catch_exceptions=False)
    table = garlic_gpu.load(tmp_path / "out")
    assert ak.min(table.photons.score) >= 0.95 and table.cut_flow.tracks.tolist() == [0, 0]
    with pytest.raises(GarlicError, match=r'(?s)min_score was 0\.95, and is now 0\.5.*tracks was "none"'):
        CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_demo_repeats_itself_but_spares_a_users_table(expected, tmp_path):
    for _ in range(2):
        done = CliRunner().invoke(app, ["demo", "-o", str(tmp_path), "--device=cpu"], catch_exceptions=False)
    assert f"{ak.count(expected.photons.energy[:8])} photons in 8 events" in done.stdout
    assert garlic_gpu.load(tmp_path / "photons.parquet").photons.tolist() == expected.photons[:8].tolist()
    assert (tmp_path / "event.png").read_bytes().startswith(b"\x89PNG")

    (tmp_path / "photons.parquet").write_text("mine")
    with pytest.raises(GarlicError, match="--overwrite"):
        CliRunner().invoke(app, ["demo", "-o", str(tmp_path)], catch_exceptions=False)


def test_a_result_displays_itself_with_file_names_as_text(expected):
    named = ak.with_field(expected, ["/data/<script>.root"] * 16, "file")
    page = named._repr_mimebundle_()["text/html"]
    assert f"<b>16 events</b>: {ak.count(expected.photons.energy):,} photons" in page
    assert "&lt;script&gt;.root" in page and "<script>" not in page and "6 more events" in page
    for changed in (expected[:0], expected.mask[expected.entry > 2], ak.without_field(expected, "photons")):
        assert changed._repr_mimebundle_()["text/html"]
