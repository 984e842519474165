"""Both kinds of output, with the light job in this process."""

import json
import random
import shutil
from dataclasses import replace

import awkward as ak
import pytest

from garlic_gpu.data import demo_file
from garlic_gpu.errors import ConfigError, GarlicError, InputError
from garlic_gpu.io import load_photon_table, read_events, write_hit_table
from garlic_gpu.run import tasks
from garlic_gpu.run.chunks import Failure, Piece
from garlic_gpu.run.driver import run_job
from garlic_gpu.run.in_process import run_in_process
from tests.run.light import Light, light_job

any_output = pytest.mark.parametrize("name", ["photons.parquet", "photons.root", "folder"])
file_or_folder = pytest.mark.parametrize("name", ["photons.parquet", "folder"])


class Recording(Light):
    def __init__(self):
        object.__setattr__(self, "batches", [])

    def __call__(self, events):
        self.batches.append(list(zip(events.file.tolist(), events.entry.tolist(), strict=True)))
        return super().__call__(events)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@any_output
def test_every_event_once_in_input_order(name, copies, tmp_path, assert_complete):
    files = copies("z", "a", "m")
    reports = []
    summary = run_job(light_job(), files, tmp_path / name, progress=lambda *report: reports.append(report))
    table = assert_complete(tmp_path / name, files)
    assert (summary.n_files, summary.n_events, summary.n_new_photons) == (3, 24, ak.count(table.photons.energy))
    assert table.attrs["provenance"]["inputs"] == [
        {"dataset": "default", "file": str(file), "n_events": 8} for file in files
    ]
    assert {total for _, total in reports} == {24} and reports[-1] == (24, 24)


@file_or_folder
@pytest.mark.parametrize("seed", range(3))
def test_order_of_arrival_does_not_matter_even_if_a_file_fails_midway(name, seed, copies, tmp_path, assert_complete):
    files = copies("a", "b", "c")

    def shuffled(job, chunks):
        pieces = list(run_in_process(job, chunks))
        assert len(pieces) == 9
        pieces[4] = Failure(pieces[4].input, "b broke off")
        random.Random(seed).shuffle(pieces)
        yield from pieces

    summary = run_job(light_job(), files, tmp_path / name, executor=shuffled, skip_bad_files=True, notice=str)
    table = assert_complete(tmp_path / name, files[::2])
    assert table.attrs["provenance"]["skipped"] == [{"file": str(files[1]), "reason": "b broke off"}]
    assert (summary.n_files, summary.n_events) == (2, 16)


def test_batches_gather_across_files_but_parts_do_not(copies, tmp_path, assert_complete):
    files, compute = copies("a", "b", "c"), Recording()
    run_job(light_job(compute, use_gpu=True, gpu_batch_hits=100_000, chunk_hits=10**6), files, tmp_path / "out")
    assert [len(batch) for batch in compute.batches] == [16, 8]
    assert [set(ak.from_parquet(part).file.tolist()) for part in sorted(tmp_path.glob("out/*.parquet"))] == [
        {str(file)} for file in files
    ]
    assert_complete(tmp_path / "out", files)


def test_each_file_is_opened_once(copies, tmp_path, monkeypatch):
    opened, open_source = [], tasks.open_source
    monkeypatch.setattr(tasks, "open_source", lambda file, *more: opened.append(file) or open_source(file, *more))
    files = copies("a", "b")
    run_job(light_job(), files, tmp_path / "out.parquet")
    assert opened == list(map(str, files))


@file_or_folder
def test_a_file_listed_twice_is_done_once_with_a_notice(name, copies, tmp_path, assert_complete):
    files = copies("a", "b")
    (link := tmp_path / "link.root").symlink_to(files[0])
    notices = []
    run_job(light_job(), [*files, link], tmp_path / name, notice=notices.append)
    assert_complete(tmp_path / name, files)
    assert len(notices) == 1 and "a.root" in notices[0]


@file_or_folder
@pytest.mark.parametrize("n_events", [1, 8, 11, 100])
def test_max_events_counts_across_files(name, n_events, copies, tmp_path, assert_complete):
    files = copies("a", "b")
    run_job(light_job(), files, tmp_path / name, max_events=n_events)
    assert_complete(tmp_path / name, files, n_events)


@any_output
def test_an_input_without_events_is_not_an_error(name, copies, tmp_path, assert_complete):
    files = copies("a")
    write_hit_table(empty := tmp_path / "empty.parquet", read_events(demo_file())[:0])
    run_job(light_job(), [empty, *files], tmp_path / name)
    assert_complete(tmp_path / name, files)
    run_job(light_job(), [empty], tmp_path / f"empty-{name}")
    assert len(load_photon_table(tmp_path / f"empty-{name}")) == 0


@file_or_folder
@pytest.mark.parametrize("fault", ["missing", "text", "basket"])
def test_a_bad_file_stops_the_run_by_name_or_is_skipped(name, fault, copies, tmp_path, assert_complete, damage_late):
    files, output = copies("a", "bad", "c"), tmp_path / name
    {"missing": files[1].unlink, "text": lambda: files[1].write_text("no"), "basket": lambda: damage_late(files[1])}[
        fault
    ]()
    with pytest.raises(InputError, match=r"bad\.root"):
        run_job(light_job(), files, output)
    assert not output.is_file() and not (output / "_SUCCESS.json").exists()

    notices = []
    summary = run_job(light_job(), files, output, skip_bad_files=True, notice=notices.append)
    table = assert_complete(output, files[::2])
    assert list(summary.skipped) == [each["file"] for each in table.attrs["provenance"]["skipped"]] == [str(files[1])]
    assert len(notices) == 1 and "bad.root" in notices[0]

    if output.is_dir():
        shutil.copyfile(demo_file(), files[1])
        summary = run_job(light_job(), files, output, skip_bad_files=True)
        assert assert_complete(output, files).attrs["provenance"]["skipped"] == []
        assert summary.n_new_events == 8


@file_or_folder
def test_nothing_is_left_if_no_input_can_be_read(name, tmp_path):
    with pytest.raises(InputError, match="no input could be read"):
        run_job(light_job(), [tmp_path / "in" / "a.root"], tmp_path / name, skip_bad_files=True, notice=str)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("error", [OSError("no space for the cache"), InputError("the model does not fit")])
def test_only_reading_errors_are_skipped(error, copies, tmp_path):
    def compute(events):
        raise error

    with pytest.raises(type(error), match=str(error)):
        run_job(replace(light_job(), compute=compute), copies("a"), tmp_path / "out", skip_bad_files=True)


def test_a_rerun_does_only_what_is_missing(copies, tmp_path, assert_complete):
    files, output = copies("a", "b"), tmp_path / "out"
    run_job(light_job(), files, output)
    parts = sorted(output.glob("*.parquet"))
    lost = [(row["file"], row["entry"]) for part in (parts[1], parts[5]) for row in ak.from_parquet(part).tolist()]
    parts[1].unlink(), parts[5].unlink()
    compute = Recording()
    run_job(light_job(compute, chunk_hits=10_000), files, output)
    assert [row for batch in compute.batches for row in batch] == lost
    assert_complete(output, files)

    before = contents(output)
    assert run_job(light_job(), files, output).n_new_events == 0
    assert contents(output) == before


def test_a_rerun_may_add_inputs_and_events_anywhere(copies, tmp_path, assert_complete):
    a, b, c = copies("a", "b", "c")
    run_job(light_job(), [a, c], tmp_path / "out", max_events=10)
    assert run_job(light_job(), [c, b, a], tmp_path / "out").n_new_events == 14
    assert_complete(tmp_path / "out", [c, b, a])


@pytest.mark.parametrize("change", ["setting", "input", "fewer files", "fewer events", "damaged part", "copied part"])
def test_a_rerun_never_mixes_and_says_what_differs(change, copies, tmp_path, assert_complete):
    files, output = copies("a", "b"), tmp_path / "out"
    run_job(light_job(), files, output)
    job, inputs, max_events, part = light_job(), files, None, min(output.glob("*.parquet"))
    match change:
        case "setting":
            job, message = light_job(Light(0.5)), "config.threshold was 0.3, and is now 0.5"
        case "input":
            files[1].write_bytes(files[1].read_bytes() + b"more")
            message = "b.root has changed"
        case "fewer files":
            inputs, message = files[:1], "b.root has events in the folder that this run does not ask for"
        case "fewer events":
            max_events, message = 9, "b.root has events in the folder that this run does not ask for"
        case "damaged part":
            part.write_bytes(part.read_bytes()[:-20])
            message = f"{part.name}.*delete that part"
        case "copied part":
            shutil.copyfile(part, output / part.name.replace("part-000000", "part-000007"))
            message = "a.root has events in two parts"
    before = contents(output)
    with pytest.raises(GarlicError, match=message):
        run_job(job, inputs, output, max_events=max_events)
    assert contents(output) == before
    assert run_job(light_job(), inputs, output, overwrite=True).n_new_events == 8 * len(inputs)
    assert_complete(output, inputs)


def test_an_input_replaced_during_the_run_is_a_bad_file(copies, tmp_path):
    (file,) = copies("a")

    def replacing(job, chunks):
        first = tasks.Reader().read(job, chunks[0])
        yield from tasks.compute_batch(job, [first])
        file.write_bytes(file.read_bytes() + b"more")
        yield from run_in_process(job, first.rest)

    with pytest.raises(InputError, match=r"a\.root changed during the run"):
        run_job(light_job(), [file], tmp_path / "out", executor=replacing)
    assert not (tmp_path / "out").exists()


@file_or_folder
def test_two_detectors_or_models_never_share_an_output(name, copies, tmp_path):
    def altering(change):
        def executor(job, chunks):
            for piece in run_in_process(job, chunks):
                yield change(piece) if piece.input.index else piece

        return executor

    def other_detector(piece: Piece):
        return replace(piece, detector=piece.detector.model_copy(update={"name": "other"}))

    def other_model(piece: Piece):
        return replace(piece, rows=ak.Array(piece.rows, attrs={"provenance": {"config": {"threshold": 1}}}))

    files = copies("a", "b")
    with pytest.raises(GarlicError, match=r"b\.root is from other"):
        run_job(light_job(), files, tmp_path / name, executor=altering(other_detector), skip_bad_files=True)
    with pytest.raises(GarlicError, match=r"threshold was 0\.3, and is now 1"):
        run_job(light_job(), files, tmp_path / name, executor=altering(other_model))


@file_or_folder
def test_overwrite_keeps_the_old_output_until_there_is_a_new_one(name, copies, tmp_path, assert_complete):
    good, bad = copies("a", "bad")
    bad.write_text("no")
    run_job(light_job(), [good], tmp_path / name)
    with pytest.raises(InputError):
        run_job(light_job(), [bad], tmp_path / name, overwrite=True)
    assert_complete(tmp_path / name, [good])


def test_users_files_are_never_replaced(copies, tmp_path):
    files = copies("a")
    (notes := tmp_path / "notes").write_text("mine")
    (table := tmp_path / "tables" / "mine.parquet").parent.mkdir()
    table.write_text("mine")
    (alias := tmp_path / "alias.root").symlink_to(files[0])
    for output, overwrite, message in [
        (table, False, "--overwrite"),
        (table.parent, True, "mine.parquet, which is not a part"),
        (notes, True, "is a file"),
        (files[0], True, "is an input"),
        (alias, True, "is an input"),
        (files[0].parent, True, "holds inputs"),
    ]:
        with pytest.raises(GarlicError, match=message):
            run_job(light_job(), files, output, overwrite=overwrite)
    assert (notes.read_text(), table.read_text(), files[0].read_bytes()) == ("mine", "mine", demo_file().read_bytes())


@pytest.mark.parametrize("output", ["photons.csv", "root://host//photons.root", ""])
def test_an_output_that_cannot_be_meant_as_a_folder_is_refused(output, copies, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ConfigError, match=r"\.parquet file, \.root file or folder"):
        run_job(light_job(), copies("a"), output)


def test_what_a_folder_stores(copies, tmp_path):
    """Pins what later releases must go on reading."""
    (file,), output = copies("a"), tmp_path / "out"
    run_job(light_job(chunk_hits=10**6), [file], output)
    record = json.loads((output / "_SUCCESS.json").read_text())
    assert record.keys() == {"format_version", "provenance", "parts", "n_events"}
    part = load_photon_table(output / record["parts"][0]).attrs["provenance"]["part"]
    assert part.pop("fingerprint").startswith(f"{file.stat().st_size} bytes, modified 20")
    assert part == {"file": str(file), "start": 0, "stop": 8, "n_events": 8}
