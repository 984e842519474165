"""Kernels on the CPU, through Numba. Each thread works on a batch of its own."""

import hashlib
import logging
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from inspect import ismodule
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numba
import numpy as np
from numba.core import event

from garlic_gpu.compute.device import Array, Device
from garlic_gpu.compute.kernel import Kernel, globals_used, rebind

if TYPE_CHECKING:
    import torch

# Kernels allocate nothing, so they need not count references to the arrays that they pass around.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_CALLEE_OPTIONS: dict[str, Any] = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}
_binding = threading.Lock()


@cache
def _fingerprint(function: FunctionType) -> str:
    """Changes with the function, its callees and their constants. Numba's own cache key misses the last two."""
    code = function.__code__
    used = [_fingerprint(value) if isinstance(value, FunctionType) else value for _, value in globals_used(function)]
    used = [[getattr(v, name, None) for name in code.co_names if name.isupper()] if ismodule(v) else v for v in used]
    return hashlib.sha256(repr((code.co_code, code.co_consts, used, _OPTIONS)).encode()).hexdigest()[:12]


@cache
def _callee(value: Any) -> Any:
    if not isinstance(value, FunctionType):
        return value
    return numba.njit(rebind(value, _callee), **_CALLEE_OPTIONS)


@cache
def _compiled(function: FunctionType) -> Any:
    bound = rebind(function, _callee)
    bound.__qualname__ = f"{function.__name__}_{_fingerprint(function)}"
    compiled = numba.njit(bound, **_OPTIONS)
    with suppress(RuntimeError):  # no folder is writable, so every process compiles
        compiled.enable_caching()
    return compiled


class _CompilationNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("garlic_gpu."):
            self.given = True
            logging.getLogger("garlic_gpu").warning("Compiling kernels for this machine; later runs reuse them.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationNotice())


def _running_total(counts: Array, offsets: Array) -> None:
    total = 0
    for i in range(len(counts)):
        offsets[i] = total
        total += counts[i]
    offsets[len(counts)] = total


def _counting_sort(labels: Array, starts: Array, members: Array) -> None:
    # Shifted by two, so that placing the members moves each entry on to the start of its own group.
    for label in labels:
        starts[label + 2] += label >= 0
    for group in range(1, len(starts)):
        starts[group] += starts[group - 1]
    for i in range(len(labels)):
        if labels[i] >= 0:
            members[starts[labels[i] + 1]] = i
            starts[labels[i] + 1] += 1


def _run(function: Any, *arguments: Any) -> None:
    with _binding:
        compiled = _compiled(function)
        # Numba sets itself up on a first call, partly outside its own lock, and a second thread can crash on that.
        if not compiled.overloads:
            compiled(*arguments)
            return
    compiled(*arguments)


class Cpu(Device):
    name = "cpu"
    xp = np
    batch_hits = 80_000
    lanes = 1
    max_threads = None
    memory_errors = (MemoryError,)

    def launch(self, kernel: Kernel, n: int, arguments: Sequence[Any]) -> None:
        _run(kernel.function, n, *arguments)

    def upload(self, array: np.ndarray) -> Array:
        # Numba would compile again for a read-only or strided array.
        return np.require(array, requirements=("C", "A", "W"))

    def download(self, array: Array) -> np.ndarray:
        return array

    def to_torch(self, array: Array) -> "torch.Tensor":
        import torch

        return torch.from_numpy(array)

    def release_memory(self) -> None:
        pass

    def queue(self) -> AbstractContextManager[None]:
        return nullcontext()

    def offsets(self, counts: Array) -> Array:
        offsets = np.empty(len(counts) + 1, np.int32)
        _run(_running_total, counts, offsets)
        return offsets

    def group(self, labels: Array, n_groups: int) -> tuple[Array, Array]:
        starts, members = np.zeros(n_groups + 2, np.int32), np.empty(len(labels), np.int32)
        _run(_counting_sort, labels, starts, members)
        return starts[:-1], members
