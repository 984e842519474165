"""Turns every form of INPUT into a list of files."""

import glob
import json
import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from io import IOBase
from pathlib import Path
from typing import Any

from garlic_gpu.errors import InputError
from garlic_gpu.io.paths import is_url, local_path, resolve

DEFAULT_DATASET = "default"
LISTS = (".txt", ".list")
DATA = (".root", ".parquet", ".slcio")  # LCIO is refused by name when it is opened, not passed over in silence
TREE = "events"
_COMMENT_LINE = re.compile(r"^[ \t]*(#|//).*", re.MULTILINE)  # no JSON string spans lines, so none is touched
Item = tuple[str, str]


def expand_inputs(
    inputs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    on_duplicate: Callable[[str], None] | None = None,
) -> list[Item]:
    """(dataset, resolved path or URL) of each file, in the order given. Files outside filesets are in `default`.

    A file that is named again is left out, and a sentence about it goes to `on_duplicate`, by default as a warning.
    A data file that is missing stays in the list: opening it raises the error, which `--skip-bad-files` can pass over.
    """
    given: list[Any] = (
        list(inputs) if isinstance(inputs, Iterable) and not isinstance(inputs, str | Mapping | IOBase) else [inputs]
    )
    if not all(isinstance(text, str | os.PathLike) for text in given):
        raise InputError(f"expected the names of files, not {type(inputs).__name__}; give a path, a URL or a list")
    datasets: dict[str, str] = {}
    for text in given:
        for dataset, name in _expand(os.fspath(text), DEFAULT_DATASET, Path(), ()):
            if name not in datasets:
                datasets[name] = dataset
            else:
                (on_duplicate or warnings.warn)(f"{name} is listed more than once; it is read once")
    if not datasets:
        raise InputError("no input files were given")
    return [(dataset, name) for name, dataset in datasets.items()]


def _expand(text: str, dataset: str, folder: Path, within: tuple[str, ...]) -> Iterator[Item]:
    """`folder` is that of the list which names `text`; `within` are the lists that are being read."""
    text = local_path(text)
    if is_url(text):
        yield dataset, text
        return
    for path in _matches(text, folder):
        name = resolve(path)
        suffix = Path(path).suffix.lower()
        if os.path.isdir(name):  # noqa: PTH112 - Path's raises on a name that is too long
            yield from ((dataset, file) for file in _folder_files(name))
        elif suffix in (*LISTS, ".json"):
            if name in within:
                raise InputError(f"{name} lists itself")
            entries = list(_fileset_entries(name) if suffix == ".json" else _list_entries(name, dataset))
            if not entries:
                raise InputError(f"{name} names no files")
            for own_dataset, entry in entries:
                yield from _expand(entry, own_dataset, Path(name).parent, (*within, name))
        else:
            yield dataset, name


def _found(text: str, folder: Path) -> list[str]:
    # macOS writes accents as separate marks, where a keyboard gives single letters.
    for spelling in dict.fromkeys([text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))]):
        if os.path.lexists(folder / spelling):
            return [str(folder / spelling)]
        if glob.has_magic(spelling) and (names := glob.glob(spelling, root_dir=folder, recursive=True)):  # noqa: PTH207
            return [str(folder / name) for name in sorted(names)]
    return []


def _matches(text: str, folder: Path) -> list[str]:
    """A relative name in a list may start from the list's folder or from the working one."""
    beside = _found(text, folder)
    here = beside if folder == Path() or Path(text).is_absolute() else _found(text, Path())
    if beside and here and list(map(resolve, beside)) != list(map(resolve, here)):
        raise InputError(
            f"'{text}' is both in {folder}, beside its list, and in the working folder; give its full path"
        )
    if beside or here:
        return beside or here
    if text.endswith(f":{TREE}"):  # uproot's way to name the tree
        return _matches(text.removesuffix(f":{TREE}"), folder)
    if glob.has_magic(text):
        raise InputError(f"no file matches {folder / text}")
    return [str(folder / text)]


def _folder_files(folder: str) -> list[str]:
    try:
        paths = [path for path in Path(folder).iterdir() if path.suffix.lower() in DATA and not path.is_dir()]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    paths = sorted(path for path in paths if not path.name.startswith("."))
    # LCIO files often lie beside their conversions, and photon tables beside the files that they came from.
    if any(path.suffix.lower() == ".root" for path in paths):
        paths = [path for path in paths if path.suffix.lower() == ".root" or _is_hit_table(path)]
    if not paths:
        raise InputError(f"{folder} holds no .root or .parquet file; for its subfolders give '{folder}/**/*.root'")
    return list(map(resolve, paths))


def _is_hit_table(path: Path) -> bool:
    from garlic_gpu.io.parquet import open_parquet

    if path.suffix.lower() != ".parquet":
        return False
    try:
        with open_parquet(str(path)) as file:
            return "hits" in file.schema_arrow.names
    except InputError:
        return True  # so that the damage is reported when it is opened


def _text(name: str) -> str:
    try:
        return Path(name).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{name} is not text in UTF-8; save it in that encoding") from None


def _list_entries(name: str, dataset: str) -> Iterator[Item]:
    for line in _text(name).split("\n"):
        line = line.strip()
        if not line or line.startswith("#"):
            continue
        if not os.path.lexists(Path(name).parent / line) and not os.path.lexists(line):
            line = line.replace("\t#", " #").partition(" #")[0].rstrip()
            if len(line) > 2 and line[0] == line[-1] and line[0] in "\"'":
                line = line[1:-1]
        yield dataset, line


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen: dict[str, Any] = {}
    for key, value in pairs:
        if seen.setdefault(key, value) != value:
            raise ValueError(f"'{key}' stands twice, with different contents")
    return seen


def _fileset_entries(name: str) -> Iterator[Item]:
    try:
        fileset = json.loads(_COMMENT_LINE.sub("", _text(name)), object_pairs_hook=_no_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}") from None
    forms = '{"dataset": ["a.root"]} or {"dataset": {"files": {"a.root": "events"}}}'
    if not isinstance(fileset, dict):
        raise InputError(f"{name} is not a coffea fileset; write {forms}")
    for dataset, entry in fileset.items():
        files = entry.get("files") if isinstance(entry, dict) else entry
        files = [files] if isinstance(files, str) else files
        if not files or not isinstance(files, list | dict) or not all(isinstance(file, str) for file in files):
            raise InputError(f"{name}: dataset '{dataset}' has no list of files; write {forms}")
        trees = [entry.get("treename")] if isinstance(entry, dict) else []
        for tree in [*trees, *(files.values() if isinstance(files, dict) else ())]:
            tree = tree.get("object_path") if isinstance(tree, dict) else tree
            if tree is not None and str(tree).strip("/") != TREE:
                raise InputError(f"{name}: dataset '{dataset}' names the tree {tree!r}, but EDM4hep's is '{TREE}'")
        yield from ((dataset, file) for file in files)
