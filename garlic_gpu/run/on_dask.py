"""The executor on a Dask cluster. Dask places, retries and recomputes the tasks; results return to this process."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any

from distributed import Client, Future, KilledWorker, as_completed
from distributed.client import ClosedClientError, FutureCancelledError
from distributed.comm import CommClosedError

from garlic_gpu.errors import GarlicError
from garlic_gpu.run.chunks import EVENT_COST, BadFileError, Chunk, Failure, Job, Piece
from garlic_gpu.run.tasks import Reader, compute_batch

RETRIES = 2
GPU = "GPU"  # the Dask resource that marks a worker with a card
Outcomes = Generator[Piece | Failure, None, None]

_this_thread = threading.local()


def read(job: Job, chunk: Chunk) -> Piece:
    return vars(_this_thread).setdefault("reader", Reader()).read(job, chunk)


def read_and_compute(job: Job, chunk: Chunk) -> Piece:
    return compute_batch(job, [read(job, chunk)])[0]


def outline(piece: Piece) -> Piece:
    """Without the events, which go straight from the reader to the card."""
    return replace(piece, rows=None)


class _Tasks:
    """Submitted tasks, handed back as they finish."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._finished = as_completed(loop=client.loop)
        self._chunks: dict[Future, Chunk] = {}

    def __len__(self) -> int:
        return len(self._chunks)

    def submit(self, chunk: Chunk, function: Callable[..., Any], *arguments: Any, **where: Any) -> Future:
        # Earlier inputs first: a single output file has to hold back whatever arrives early.
        return self._client.submit(
            function, *arguments, pure=False, retries=RETRIES, priority=-chunk.input.index, **where
        )

    def watch(self, chunk: Chunk, future: Future) -> Future:
        self._chunks[future] = chunk
        self._finished.add(future)
        return future

    def next(self) -> tuple[Future, Any]:
        future = next(self._finished)
        chunk = self._chunks.pop(future)
        try:
            return future, future.result()
        except BadFileError as error:
            return future, Failure(chunk.input, str(error))
        except KilledWorker:
            raise GarlicError(
                f"workers kept dying on {chunk.input.file} from entry {chunk.start}; give them more memory or time"
            ) from None

    def cancel(self) -> None:
        self._finished.clear()
        for future in self._chunks:
            future.release()


def _compute_where_read(tasks: _Tasks, job: Job, chunks: Sequence[Chunk]) -> Outcomes:
    """Everything is submitted at once, so that an adaptive cluster sees how much there is to do."""
    while chunks or tasks:
        for chunk in chunks:
            tasks.watch(chunk, tasks.submit(chunk, read_and_compute, job, chunk))
        _, outcome = tasks.next()
        chunks = outcome.rest if isinstance(outcome, Piece) else ()
        yield outcome


def _feed_cards(tasks: _Tasks, job: Job, chunks: Sequence[Chunk], readers: list[str], n_cards: int) -> Outcomes:
    """Readers run at most two batches ahead of each card, which bounds the events held in memory."""
    backlog = deque(chunks)
    reading: dict[Future, Future] = {}
    batch: list[Future] = []
    batch_size = 0
    while backlog or tasks:
        while backlog and len(reading) < 2 * len(readers) and len(tasks) - len(reading) < 2 * n_cards:
            chunk = backlog.popleft()
            held = tasks.submit(chunk, read, job, chunk, workers=readers, allow_other_workers=True)
            reading[tasks.watch(chunk, tasks.submit(chunk, outline, held))] = held

        future, outcome = tasks.next()
        events = reading.pop(future, None)
        if events is None:
            if isinstance(outcome, Failure):  # a worker was lost, and an input failed when Dask read it again
                raise GarlicError(outcome.message)
            yield from outcome
        elif isinstance(outcome, Failure):
            yield outcome
        else:
            backlog.extendleft(reversed(outcome.rest))
            if not batch:
                first = Chunk(outcome.input, outcome.start)
            batch.append(events)
            batch_size += outcome.n_hits + EVENT_COST * (outcome.stop - outcome.start)

        if batch and (batch_size >= job.gpu_batch_hits or not (backlog or reading)):
            tasks.watch(first, tasks.submit(first, compute_batch, job, batch, resources={GPU: 1}))
            batch, batch_size = [], 0


def run_on_dask(client: Client, job: Job, chunks: Sequence[Chunk]) -> Outcomes:
    """Where some workers have a card and others have none, the others read for them."""
    workers = client.scheduler_info(n_workers=-1)["workers"]
    readers = [address for address, worker in workers.items() if not worker["resources"].get(GPU)]
    tasks = _Tasks(client)
    try:
        if job.use_gpu and 0 < len(readers) < len(workers):
            yield from _feed_cards(tasks, job, chunks, readers, len(workers) - len(readers))
        else:
            yield from _compute_where_read(tasks, job, chunks)
    except (FutureCancelledError, ClosedClientError, CommClosedError):
        raise GarlicError("the Dask scheduler went away or cancelled the work; start it and run again") from None
    finally:
        tasks.cancel()
