"""Kernels on an NVIDIA GPU, through `cupyx.jit`. Each host thread has a stream, which PyTorch shares."""

import logging
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import FunctionType
from typing import Any

import cupy
import numpy as np
import torch
from cupyx import jit

from garlic_gpu.compute import intrinsics
from garlic_gpu.compute.device import Array, Device
from garlic_gpu.compute.kernel import Kernel, rebind

THREADS_PER_BLOCK = 128
# In this mode literals are 64 bits wide, as they are for Numba.
MODE = "numpy"


def _first() -> Any:
    return cupy.int64(jit.grid(1))


def _stride() -> Any:
    return cupy.int64(jit.gridsize(1))


_STAND_INS: dict[Any, Any] = {
    intrinsics.first: _first,
    intrinsics.stride: _stride,
    intrinsics.atomic_add: jit.atomic_add,
    intrinsics.atomic_or: jit.atomic_or,
    intrinsics.atomic_max: jit.atomic_max,
    intrinsics.atomic_cas: jit.atomic_cas,
    intrinsics.floor: cupy.floor,
    intrinsics.sqrt: cupy.sqrt,
    intrinsics.exp: cupy.exp,
    intrinsics.log: cupy.log,
    intrinsics.fabs: cupy.fabs,
    intrinsics.sin: cupy.sin,
    intrinsics.cos: cupy.cos,
    intrinsics.acos: cupy.arccos,
    intrinsics.atan2: cupy.arctan2,
}


def _rawkernel(function: FunctionType, device: bool) -> Any:
    warnings.filterwarnings("ignore", r"cupyx\.jit\.rawkernel is experimental|Decorator kernel may not")
    return jit.rawkernel(mode=MODE, device=device)(rebind(function, _callee))


@cache
def _callee(value: Any) -> Any:
    value = _STAND_INS.get(value, value)
    return _rawkernel(value, device=True) if isinstance(value, FunctionType) else value


@cache
def compiled(kernel: Kernel) -> Any:
    return _rawkernel(kernel.function, device=False)


class Cuda(Device):
    name = "cuda"
    xp = cupy
    lanes = 15
    max_threads = 3
    memory_errors = (cupy.cuda.memory.OutOfMemoryError, torch.cuda.OutOfMemoryError)

    def __init__(self) -> None:
        free_bytes, _ = cupy.cuda.runtime.memGetInfo()
        self.batch_hits = min(16_000_000, free_bytes // (self.max_threads * 1200))
        self._idle_streams: list[Any] = []
        self._lock = threading.Lock()
        logging.getLogger("garlic_gpu").warning("Using the GPU. The first run compiles kernels, and caches them.")

    def launch(self, kernel: Kernel, n: int, arguments: Sequence[Any]) -> None:
        # A first launch parses the source, which is not safe among threads. Later ones hold the GIL anyway.
        with self._lock:
            compiled(kernel)((-(-n // THREADS_PER_BLOCK),), (THREADS_PER_BLOCK,), (n, *arguments))

    def upload(self, array: np.ndarray) -> Array:
        # CuPy stages the copy through its pool of pinned memory and does not wait for it.
        return cupy.asarray(np.ascontiguousarray(array))

    def download(self, array: Array) -> np.ndarray:
        return cupy.asnumpy(array)

    def to_torch(self, array: Array) -> "torch.Tensor":
        return torch.from_dlpack(array)

    def release_memory(self) -> None:
        # Neither library can use what the other has cached.
        cupy.get_default_memory_pool().free_all_blocks()
        torch.cuda.empty_cache()

    @contextmanager
    def queue(self) -> Iterator[None]:
        # Streams are reused because both memory pools keep their free blocks per stream.
        with self._lock:
            stream = self._idle_streams.pop() if self._idle_streams else cupy.cuda.Stream(non_blocking=True)
        try:
            with stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
                yield
        finally:
            stream.synchronize()
            self._idle_streams.append(stream)

    def offsets(self, counts: Array) -> Array:
        offsets = cupy.zeros(len(counts) + 1, np.int32)
        if len(counts):
            cupy.cumsum(counts, dtype=np.int32, out=offsets[1:])
        return offsets

    def group(self, labels: Array, n_groups: int) -> tuple[Array, Array]:
        members = cupy.argsort(labels).astype(np.int32)  # stable, and those with no group come first
        starts = cupy.searchsorted(labels[members], cupy.arange(n_groups + 1, dtype=np.int32))
        return starts.astype(np.int32), members
