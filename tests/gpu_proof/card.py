"""The state of an imagined GPU: its streams, and a ledger of all that was asked of it."""

import threading
from collections import Counter
from dataclasses import dataclass, field


class DeviceMisuse(AssertionError):
    """Something that fails, or is a race, on a real GPU."""


@dataclass(frozen=True)
class Launch:
    kernel: str
    source: str
    options: tuple
    threads: int
    most_work: int
    """The most array accesses that one thread made."""
    total_work: int
    raced_arguments: tuple


@dataclass
class Ledger:
    launches: list = field(default_factory=list)
    array_operations: int = 0
    tensor_operations: int = 0
    synchronisations: Counter = field(default_factory=Counter)
    """By cause."""
    uploaded_bytes: int = 0
    downloaded_bytes: int = 0


ledger = Ledger()
_current = threading.local()


def new_ledger():
    global ledger
    ledger = Ledger()
    return ledger


class Stream:
    def __init__(self, non_blocking=False):
        self.ptr, self.waits = id(self), 0

    def __enter__(self):
        self._outer, _current.stream = current_stream(), self
        return self

    def __exit__(self, *_):
        _current.stream = self._outer

    def synchronize(self, cause="stream.synchronize"):
        self.waits += 1
        ledger.synchronisations[cause] += 1


Stream.null = Stream()


def current_stream():
    return getattr(_current, "stream", Stream.null)


def wait(cause):
    current_stream().synchronize(cause)


def download(nbytes, cause):
    ledger.downloaded_bytes += nbytes
    wait(cause)


class Pending:
    """Work put on the current stream, which no other stream may rely on until the host has waited for it."""

    def __init__(self):
        self._stream = current_stream()
        self._waits = self._stream.waits

    def check(self):
        if self._stream is not current_stream() and self._stream.waits == self._waits:
            raise DeviceMisuse("an array made on one stream is used on another with no synchronisation between them")
