"""Keeps the user's own PyTorch settings out of our networks, and ours out of theirs."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import torch


class _FullFloat32:
    """These settings hold for the whole process, so the first thread in changes them and the last out restores them."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users > 1:
                return
            # These go first, since PyTorch refuses to tell the overall precision while they contradict it.
            for matmul in torch.backends.cuda.matmul, torch.backends.mkldnn.matmul:  # type: ignore[attr-defined]
                self._undo.callback(setattr, matmul, "fp32_precision", matmul.fp32_precision)
                matmul.fp32_precision = "ieee"
            self._undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
            self._undo.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(torch.float32)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_full_float32 = _FullFloat32()


@contextmanager
def isolated() -> Iterator[None]:
    """Full float32 with gradients, and new tensors on the CPU, whatever the calling code has asked for."""
    # A device context slows every operation, so it is entered only to undo another.
    on_cpu = nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu")
    no_autocast = torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False)
    with _full_float32, on_cpu, no_autocast[0], no_autocast[1], torch.inference_mode(False), torch.enable_grad():
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """`isolated`, and on one thread, since the last bits depend on their number."""
    with isolated(), ExitStack() as undo:
        if (threads := torch.get_num_threads()) != 1:
            undo.callback(torch.set_num_threads, threads)
            torch.set_num_threads(1)
        yield
