"""Starting a Dask cluster on this machine, or connecting to one."""

import logging
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker

import dask
from distributed import Client, Nanny, Scheduler, SpecCluster
from distributed.utils import silence_logging_cmgr

from garlic_gpu.errors import GarlicError
from garlic_gpu.run.on_dask import GPU
from garlic_gpu.tuning import collect_garbage_rarely

LOOPBACK = "127.0.0.1"  # whoever reaches a scheduler or worker can run code on it
_SETTINGS = {
    # The profiler and the monitors take the interpreter lock from the thread that works.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.memory.monitor-interval": "5s",
    "distributed.worker.preload": [__name__],
}


def dask_setup(worker: object) -> None:
    """Dask calls this as each local worker starts."""
    collect_garbage_rarely()


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Dask cannot close a half-started cluster, so a Ctrl-C takes effect when the block ends.

    Ctrl-C reaches the whole process group, but stopping is the driver's job: workers inherit the blocked signal.
    """
    if os.name != "posix" or threading.current_thread() is not threading.main_thread():
        yield
        return
    resource_tracker.ensure_running()  # or the first spawn would start it, and unblock the signal
    pressed: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if pressed:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def local_cluster(n_workers: int, cards: Sequence[str] = ()) -> Iterator[Client]:
    """`n_workers` processes of one thread, and one more for each of the CUDA devices `cards`."""
    listen = {"host": LOOPBACK, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    # Errors come back with their tasks, and the executor bounds the memory.
    worker = {**listen, "nthreads": 1, "memory_limit": 0, "death_timeout": 300, "silence_logs": logging.CRITICAL}
    options = [worker] * n_workers
    options += [{**worker, "resources": {GPU: 1}, "env": {"CUDA_VISIBLE_DEVICES": card}} for card in cards]
    with dask.config.set(_SETTINGS), ExitStack() as running:
        with _ctrl_c_held_back():
            cluster = SpecCluster(
                scheduler={"cls": Scheduler, "options": {**listen, "port": 0}},
                workers={name: {"cls": Nanny, "options": each} for name, each in enumerate(options)},
                silence_logs=logging.CRITICAL,
            )
            client = running.enter_context(Client(running.enter_context(cluster), set_as_default=False))
        yield client


@contextmanager
def connect(address: str) -> Iterator[Client]:
    # The client would log tracebacks for a lost scheduler, which the executor reports.
    with silence_logging_cmgr(logging.CRITICAL):
        try:
            client = Client(address, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise GarlicError(
                f"no Dask scheduler answers at {address} ({error}); give the address that it printed, as tcp://HOST:PORT"
            ) from None
        with client:
            yield client
