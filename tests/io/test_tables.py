"""Hit tables and photon tables."""

import json
import pickle

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import pytest
import uproot

from garlic_gpu import io
from garlic_gpu.errors import ConfigError, InputError
from garlic_gpu.io import hit_table, photon_table
from tests.io.toy import same

PROVENANCE = {"package_version": "0.1.0", "detector": {"name": "é"}}


@pytest.fixture
def result():
    def photon(px, pz):
        return {"energy": 5.0, "px": px, "py": 0.0, "pz": pz, "position": {"x": px, "y": 0.0, "z": pz}, "n_hits": 9}

    photons = [[photon(3.0, 4.0), photon(-3.0, 4.0)], [], [photon(5.0, 0.0)]]
    columns = {"file": ["é.root"] * 3, "entry": [0, 1, 2], "photons": photons, "hit_photon": [[0, 1, -1], [], [0]]}
    return ak.Array(columns | {"cut_flow": [{"hits": n} for n in (3, 0, 1)]})


def write(path, *results):
    with io.PhotonTableWriter(path, dict(PROVENANCE)) as writer:
        for result in results:
            writer.write(result)
        writer.provenance["inputs"] = ["a.root"]
    return path


@pytest.mark.parametrize("suffix", ["parquet", "root"])
@pytest.mark.parametrize("buffer", [0, 1 << 20])
def test_photon_tables_come_back_whole(suffix, buffer, result, tmp_path, monkeypatch):
    monkeypatch.setattr(photon_table, "_BUFFER_BYTES", buffer)
    loaded = io.load_photon_table(write(tmp_path / f"a:b.{suffix}", result[:0], result[:1], result[[1, 2]]))
    assert loaded.tolist() == result.tolist()
    stamp = {"format": "photon table", "format_version": 1, "inputs": ["a.root"]}
    assert loaded.attrs["provenance"] == PROVENANCE | stamp
    a, b = ak.unzip(ak.combinations(pickle.loads(pickle.dumps(loaded)).photons, 2))
    assert (a + b).mass.tolist() == [[6.0], [], []]
    assert loaded.photons.position.mag[2].tolist() == [5.0]
    assert io.load_photon_table(write(tmp_path / f"empty.{suffix}", result[:0])).photons.energy.tolist() == []


def test_other_programs_read_photon_tables(result, tmp_path):
    path = write(tmp_path / "p.parquet", result)
    assert pq.read_table(path).to_pylist() == ak.from_parquet(path).tolist() == result.tolist()
    assert io.read_provenance(path)["inputs"] == ["a.root"]
    with uproot.open(write(tmp_path / "p.root", result)) as file:
        assert file.classname_of("events") == "TTree"
        assert file["events"]["photons_position_x"].array().tolist() == [[3, -3], [], [5]]


@pytest.mark.parametrize("suffix", ["parquet", "root"])
def test_a_failed_write_leaves_the_earlier_file(suffix, result, tmp_path, monkeypatch):
    monkeypatch.setattr(photon_table, "_BUFFER_BYTES", 0)
    path = write(tmp_path / f"p.{suffix}", result)
    with pytest.raises(KeyboardInterrupt), io.PhotonTableWriter(path, {}) as writer:
        writer.write(result[:1])
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert len(io.load_photon_table(path)) == 3


def test_folders(result, tmp_path):
    write(tmp_path / "b.parquet", result[:1])
    write(tmp_path / "a.parquet", result[1:])
    with pytest.raises(InputError, match=r"no _SUCCESS\.json"):
        io.load_photon_table(tmp_path)
    summary = {"format_version": 1, "parts": ["b.parquet", "a.parquet"], "provenance": {"skipped": ["c.root"]}}
    (tmp_path / "_SUCCESS.json").write_text(json.dumps(summary))
    loaded = io.load_photon_table(tmp_path)
    assert loaded.tolist() == result.tolist()
    assert loaded.attrs["provenance"]["skipped"] == ["c.root"]
    (tmp_path / "a.parquet").unlink()
    with pytest.raises(InputError, match=r"lacks its part a\.parquet"):
        io.load_photon_table(tmp_path)


def test_newer_versions_are_refused_by_name(result, events, tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(photon_table, "VERSION", 2)
        later.setattr(hit_table, "VERSION", 2)
        paths = [write(tmp_path / f"p.{suffix}", result) for suffix in ("parquet", "root")]
        io.write_hit_table(tmp_path / "h.parquet", events)
    for path in paths:
        with pytest.raises(InputError, match="photon table of format version 2"):
            io.load_photon_table(path)
    with pytest.raises(InputError, match="hit table of format version 2"):
        io.read_events(tmp_path / "h.parquet")


def test_one_kind_of_file_is_not_taken_for_another(result, events, toy_file, tmp_path):
    io.write_hit_table(tmp_path / "h.parquet", events)
    for path in (tmp_path / "h.parquet", toy_file):
        with pytest.raises(InputError, match="not a photon table"):
            io.load_photon_table(path)
    for suffix in ("parquet", "root"):
        with pytest.raises(InputError, match="is a photon table"):
            io.read_events(write(tmp_path / f"p.{suffix}", result))
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "h.parquet").read_bytes()[:-20])
    with pytest.raises(InputError, match="truncated"):
        io.read_events(tmp_path / "cut.parquet")
    damaged = bytearray((tmp_path / "h.parquet").read_bytes())
    damaged[pq.ParquetFile(tmp_path / "h.parquet").metadata.row_group(0).column(7).data_page_offset + 900] ^= 1
    (tmp_path / "cut.parquet").write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        io.read_events(tmp_path / "cut.parquet")
    with pytest.raises(ConfigError, match=r"\.parquet or \.root"):
        io.PhotonTableWriter(tmp_path / "p.csv", {})


def test_hit_tables_come_back_whole(events, tmp_path, monkeypatch):
    monkeypatch.setattr(hit_table, "HITS_PER_GROUP", 200)
    path = tmp_path / "h.parquet"
    io.write_hit_table(path, events, tracks="truth")
    assert pq.ParquetFile(path).num_row_groups == 2
    with io.open_source(path) as source:
        assert (source.detector, source.tracks) == (io.detector_of(events), "truth")
        assert source.hit_counts().tolist() == [120, 0, 120, 120, 120]
        for start, stop in [(0, 5), (0, 0), (1, 2), (2, 4), (4, 9)]:
            assert same(source.read(start, stop, truth=True), events[start:stop])
        assert source.read(3, 4).fields == events.fields[:-2]
        assert source.read().file[0] == str(path.resolve())
    with pytest.raises(InputError, match="do not fit detector 'sid'"):
        io.read_events(path, detector="sid")
    io.write_hit_table(path, events[:0])
    assert len(io.read_events(path)) == 0


def test_tracks_of_a_hit_table(events, toy_file, tmp_path):
    path = tmp_path / "h.parquet"
    io.write_hit_table(path, events)
    for tracks in ("none", "truth"):
        for truth in (False, True):
            found = io.read_events(path, tracks=tracks, truth=truth)
            assert same(found, io.read_events(toy_file, tracks=tracks, truth=truth))
            assert io.track_origin(found) == tracks
    io.write_hit_table(path, io.read_events(toy_file))
    with pytest.raises(InputError, match="has no truth"):
        io.read_events(path, truth=True)


def test_hit_tables_that_users_write(events, toy_file, tmp_path):
    path = tmp_path / "h.parquet"
    saved = io.read_events(toy_file, tracks="truth")
    ak.to_parquet(saved, path)
    assert same(io.read_events(path), saved)
    assert io.track_origin(io.read_events(path)) == "truth"

    hits = ak.values_astype(events.hits[["x", "y", "z", "energy"]], np.float64)
    for column in (hits, ak.Array({name: hits[name] for name in hits.fields})):
        ak.to_parquet(ak.Array(ak.Array({"hits": column}).layout), path)
        with pytest.raises(InputError, match="--detector"):
            io.read_events(path)
        with io.open_source(path, "cld", "none") as source:
            assert source.hit_counts().tolist() == [120, 0, 120, 120, 120]
            assert source.read().hits.tolist() == events.hits.tolist()
