"""A file's identity: its resolved path, or its URL."""

import os
import re
from pathlib import Path
from urllib.request import url2pathname

from garlic_gpu.errors import InputError

_NEVER_IN_A_NAME = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")  # the other surrogates stand for undecodable bytes
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+(://|::)", re.IGNORECASE)


def is_url(path: str) -> bool:
    return bool(_SCHEME.match(path))


def local_path(path: str | os.PathLike[str]) -> str:
    """`path` with `file://` and `~` spelt out. Any other URL stays as it is."""
    text = os.fspath(path)
    if text.startswith("file://"):
        text = url2pathname(text.removeprefix("file://").removeprefix("localhost"))
    if not text or _NEVER_IN_A_NAME.search(text):
        raise InputError(f"{text!r} is not a file's name")
    return text if is_url(text) else os.path.expanduser(text)  # noqa: PTH111 - Path's raises on an unknown user


def resolve(path: str | os.PathLike[str]) -> str:
    text = local_path(path)
    return text if is_url(text) else os.path.realpath(text)


def existing_file(path: str | os.PathLike[str]) -> str:
    """The identity of a file that is about to be opened."""
    name = resolve(path)
    if is_url(name):
        return name
    try:
        if Path(name).is_dir():
            raise InputError(f"{path} is a folder; name one file in it")
        Path(name).open("rb").close()
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return name


def is_parquet(name: str) -> bool:
    return (name.partition("?")[0] if is_url(name) else name).lower().endswith((".parquet", ".pq"))
