"""The executor without a cluster: one thread reads the next batch while this one computes."""

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from garlic_gpu.run.chunks import EVENT_COST, BadFileError, Chunk, Failure, Job, Piece
from garlic_gpu.run.tasks import Reader, compute_batch


def _read_batches(reader: Reader, job: Job, chunks: Sequence[Chunk]) -> Iterator[tuple[list[Piece], Failure | None]]:
    """A failure ends its batch, so that it is reported at once and after all that came before it."""
    backlog = deque(chunks)
    pieces: list[Piece] = []
    size = 0
    while backlog:
        chunk, failure = backlog.popleft(), None
        try:
            piece = reader.read(job, chunk)
        except BadFileError as error:
            failure = Failure(chunk.input, str(error))
            while backlog and backlog[0].input == chunk.input:
                backlog.popleft()
        else:
            backlog.extendleft(reversed(piece.rest))
            pieces.append(piece)
            size += piece.n_hits + EVENT_COST * len(piece.rows)
        if failure or not backlog or size >= (job.gpu_batch_hits if job.use_gpu else job.cpu_batch_hits):
            yield pieces, failure
            pieces, size = [], 0


def run_in_process(job: Job, chunks: Sequence[Chunk]) -> Generator[Piece | Failure, None, None]:
    with closing(Reader()) as reader, ThreadPoolExecutor(1, "garlic-reader") as thread:
        batches = _read_batches(reader, job, chunks)
        ahead = thread.submit(next, batches, None)
        while batch := ahead.result():
            ahead = thread.submit(next, batches, None)
            pieces, failure = batch
            yield from compute_batch(job, pieces)
            if failure:
                yield failure
