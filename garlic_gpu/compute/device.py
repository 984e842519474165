"""What the stages ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import torch

    from garlic_gpu.compute.kernel import Kernel

Array = Any  # a NumPy or a CuPy array


class Device(ABC):
    name: str
    """Also the name that PyTorch knows it by."""
    xp: Any
    """NumPy or CuPy."""
    batch_hits: int
    """The batch size at which this device is fastest."""
    lanes: int
    """How many threads should share an item whose work can be large. Odd, since every second strip is empty."""
    max_threads: int | None
    """How many host threads it is worth giving batches to."""
    memory_errors: tuple[type[BaseException], ...]
    """What is raised when a smaller batch might fit."""

    @abstractmethod
    def launch(self, kernel: "Kernel", n: int, arguments: Sequence[Any]) -> None: ...

    @abstractmethod
    def upload(self, array: np.ndarray) -> Array: ...

    @abstractmethod
    def download(self, array: Array) -> np.ndarray: ...

    @abstractmethod
    def to_torch(self, array: Array) -> "torch.Tensor":
        """The same memory as a tensor."""

    @abstractmethod
    def release_memory(self) -> None:
        """Give back what is cached but unused."""

    @abstractmethod
    def queue(self) -> AbstractContextManager[None]:
        """The context in which one host thread works on one batch."""

    @abstractmethod
    def offsets(self, counts: Array) -> Array:
        """Where each of consecutive runs of these lengths starts, then the total; int32."""

    @abstractmethod
    def group(self, labels: Array, n_groups: int) -> tuple[Array, Array]:
        """`starts, members`: `members[starts[g]:starts[g + 1]]` are the places labelled g, rising. -1 is no group."""

    def select(self, mask: Array) -> Array:
        """The places where `mask` is set, as int32. On a GPU this waits for the device."""
        return self.xp.flatnonzero(mask).astype(np.int32)

    def total(self, offsets: Array) -> int:
        """The last offset. On a GPU this waits for the device."""
        return int(self.download(offsets[-1:])[0])
