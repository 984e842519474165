"""One view of podio's columns, whether a TTree, an RNTuple or NanoEvents holds them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping

import numpy as np

from garlic_gpu.errors import InputError
from garlic_gpu.io.jagged import Jagged
from garlic_gpu.io.metadata import Metadata

XYZ = ("x", "y", "z")


class Store(ABC):
    """Lists, such as `ECALBarrel` or `_SiTracks_trackStates`, with members, such as `position.x`."""

    name: str
    n_events: int
    metadata: Metadata

    @abstractmethod
    def lists(self) -> Collection[str]: ...

    @abstractmethod
    def members(self, name: str) -> Collection[str]:
        """Empty if there is no such list."""

    @abstractmethod
    def counts(self, name: str, start: int, stop: int) -> np.ndarray:
        """The list's length in each event."""

    @abstractmethod
    def _read(self, name: str, members: list[str], start: int, stop: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """Offsets and values of each member. Values may be read-only, and in either byte order."""

    def read(self, name: str, members: Mapping[str, str], start: int, stop: int) -> Jagged:
        """`members` maps each column of the result to the member that it comes from."""
        present = self.members(name)
        if missing := [member for member in members.values() if member not in present]:
            raise InputError(f"{self.name}: {name} lacks {', '.join(missing)}; keep all branches of that collection")
        columns = self._read(name, list(members.values()), start, stop)
        if any(len(values) != columns[0][0][-1] for _, values in columns):
            raise InputError(f"{self.name} is damaged: the members of {name} differ in length; copy or make it again")
        return Jagged(columns[0][0], {key: values for key, (_, values) in zip(members, columns, strict=True)})

    def first_of(self, *names: str) -> str | None:
        """The first of these lists that is here: podio has renamed most of them over the years."""
        return next((name for name in names if self.members(name)), None)

    def identity(self, start: int, stop: int) -> tuple[str, np.ndarray]:
        """The file and the entries that these events are."""
        return self.name, np.arange(start, stop)

    def close(self) -> None:  # noqa: B027 - only files need closing
        pass


def vector(member: str, prefix: str = "") -> dict[str, str]:
    """The `members` argument of `Store.read` for a 3-vector."""
    return {prefix + axis: f"{member}.{axis}" for axis in XYZ}
