"""The Dask executor, on workers that are threads of this process. A resource stands in for a card."""

import logging
from dataclasses import dataclass
from functools import partial

import pytest
from distributed import Client, Scheduler, SpecCluster, Worker, get_worker

from garlic_gpu.errors import InputError
from garlic_gpu.run import tasks
from garlic_gpu.run.driver import run_job
from garlic_gpu.run.on_dask import run_on_dask
from tests.run.light import Light, light_job

BATCHES = []


@dataclass(frozen=True)
class Recording(Light):
    def __call__(self, events):
        BATCHES.append((get_worker().name, set(events.file.tolist())))
        return super().__call__(events)


@pytest.fixture(scope="module")
def executor():
    listen = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    resources = {"reader 1": {}, "reader 2": {}, "card": {"GPU": 1}}
    workers = {
        name: {"cls": Worker, "options": {**listen, "nthreads": 1, "memory_limit": 0, "resources": own}}
        for name, own in resources.items()
    }
    scheduler = {"cls": Scheduler, "options": {**listen, "port": 0}}
    with SpecCluster(workers, scheduler, silence_logs=logging.CRITICAL) as cluster:
        with Client(cluster, set_as_default=False) as client:
            yield partial(run_on_dask, client)


def test_readers_feed_the_card_with_batches_from_several_files(
    executor, copies, tmp_path, assert_complete, monkeypatch
):
    readers, open_source = set(), tasks.open_source
    monkeypatch.setattr(tasks, "open_source", lambda *given: readers.add(get_worker().name) or open_source(*given))
    files = copies(*"abcdef")
    BATCHES.clear()
    job = light_job(Recording(), use_gpu=True, gpu_batch_hits=130_000)
    run_job(job, files, tmp_path / "out.parquet", executor=executor)
    assert_complete(tmp_path / "out.parquet", files)
    assert readers == {"reader 1", "reader 2"}
    assert [worker for worker, _ in BATCHES] == ["card"] * 3
    assert all(len(names) > 1 for _, names in BATCHES[:2])


@pytest.mark.parametrize("use_gpu", [False, True])
def test_bad_files(use_gpu, executor, copies, tmp_path, assert_complete, damage_late):
    files, job = copies("a", "bad", "c"), light_job(use_gpu=use_gpu)
    damage_late(files[1])
    with pytest.raises(InputError, match=r"bad\.root"):
        run_job(job, files, tmp_path / "out", executor=executor)
    summary = run_job(job, files, tmp_path / "out", executor=executor, skip_bad_files=True, notice=str)
    assert list(summary.skipped) == [str(files[1])]
    assert_complete(tmp_path / "out", files[::2])


def test_dask_retries_a_read_that_fails_once(executor, copies, tmp_path, assert_complete, monkeypatch):
    faults, open_source = [InputError("the server hiccupped")], tasks.open_source

    def flaky(*given):
        if faults:
            raise faults.pop()
        return open_source(*given)

    monkeypatch.setattr(tasks, "open_source", flaky)
    files = copies("a")
    run_job(light_job(), files, tmp_path / "out", executor=executor)
    assert not faults
    assert_complete(tmp_path / "out", files)
