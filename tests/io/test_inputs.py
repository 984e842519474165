"""Every form of INPUT, as people save them."""

import functools
import http.server
import json
import threading
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from garlic_gpu import io
from garlic_gpu.errors import InputError
from tests.io.toy import same

NAMES = ["a b.root", "c#1.root", "été.root"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Three data files in `data`, and a working folder beside it."""
    for folder in ("data", "work"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    paths = [(tmp_path / "data" / name).resolve() for name in NAMES]
    for path in paths:
        path.touch()
    return paths


def found(*inputs):
    return [path for _, path in io.expand_inputs(inputs)]


def test_folders_globs_and_urls(files):
    for other in ("notes.txt", "._a.root", "a.slcio"):
        (files[0].parent / other).touch()
    expected = list(map(str, files))
    assert found("../data") == found("../data/*.root") == found("../**/*.root") == expected
    assert found(files[0].as_uri(), f"{files[1]}:events", "root://host//a.root") == [
        *expected[:2],
        "root://host//a.root",
    ]
    assert found("absent.root") == [str(files[0].parents[1] / "work" / "absent.root")]


@pytest.mark.parametrize(
    "text",
    [
        "{0}\n{1}\n{2}",
        "\ufeff{0}\r\n\r\n  {1}\t\r\n{2}\r\n",
        "# the first run\r{0}  # good\r{1}\r#{1}\r{2}\r",
        "\"{0}\"\n'{1}'\n{2}\n",
        "a b.root\nc#1.root\nété.root\n",
        "../data/a*.root\n../data/c#1.root\n" + unicodedata.normalize("NFD", "été.root"),
    ],
)
def test_lists(text, files):
    path = files[0].with_name("Files.LIST")
    path.write_bytes(text.format(*files).encode())
    assert found(path) == list(map(str, files))


def test_relative_names_in_a_list_may_start_from_the_working_folder_unless_that_is_ambiguous(files, tmp_path):
    (tmp_path / "work" / "here.root").touch()
    path = files[0].with_name("files.txt")
    path.write_text("here.root")
    assert found(path) == [str((tmp_path / "work" / "here.root").resolve())]
    path.with_name("here.root").touch()
    with pytest.raises(InputError, match="give its full path"):
        found(path)


@pytest.mark.parametrize(
    "form",
    [
        lambda names: names,
        lambda names: {"files": names, "treename": "events", "metadata": {"xs": 1}},
        lambda names: {"files": dict.fromkeys(names, "events")},
        lambda names: {"files": {name: {"object_path": "events", "steps": None} for name in names}},
    ],
)
def test_filesets(form, files):
    path = files[0].with_name("set.json")
    text = json.dumps({"Z é": form(NAMES[:2]), "WW": form([str(files[2])])}, indent=1, ensure_ascii=False)
    path.write_text(f"// two samples\n\n{text}\n  # the end", encoding="utf-8-sig", newline="\r\n")
    assert io.expand_inputs(path) == list(zip(["Z é", "Z é", "WW"], map(str, files), strict=True))


def test_a_file_named_twice_is_read_once_and_reported(files):
    link = files[0].with_name("link")
    link.symlink_to(files[0])
    reports = []
    assert len(io.expand_inputs([files[0], link, "../data"], reports.append)) == 3
    assert reports == [f"{files[0]} is listed more than once; it is read once"] * 2
    with pytest.warns(UserWarning, match="more than once"):
        found(link, link)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"# nothing\n", "names no files"),
        ("a.txt", b"a.txt", "lists itself"),
        ("a.txt", "a.root".encode("utf-16"), "UTF-8"),
        ("a.txt", b"*.absent", "no file matches"),
        ("a.txt", b".", "holds no .root"),
        ("a.json", b'{"a": ["x"],}', "not valid JSON"),
        ("a.json", b'{"a": ["x"], "a": ["y"]}', "stands twice"),
        ("a.json", b'{"a": [], "b": ["x"]}', "no list of files"),
        ("a.json", b'["x"]', "not a coffea fileset"),
        ("a.json", b'{"a": {"file": ["x"]}}', "no list of files"),
        ("a.json", b'{"a": {"files": {"x": "Events"}}}', "tree 'Events'"),
    ],
)
def test_bad_lists(name, content, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        found(name)


# No slash, so that no name or pattern leaves the test's folder.
WORDS = st.text("ab.*[]~#'\" \t\0\r\n\ufeff:é\ud800", max_size=12) | st.just("x" * 5000)
JSON = st.recursive(
    WORDS | st.none() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["files", "treename", "a"]), inner),
    max_leaves=6,
)


@pytest.mark.filterwarnings("ignore")
@given(st.tuples(st.just("a.txt"), WORDS) | st.tuples(st.just("a.json"), JSON.map(json.dumps)))
def test_any_list_gives_files_or_our_error(tmp_path_factory, case):
    path = tmp_path_factory.mktemp("lists") / case[0]
    path.write_bytes(case[1].encode(errors="surrogatepass"))
    try:
        assert all(isinstance(name, str) and name for name in found(path))
    except InputError as error:
        assert str(error)


class RangeHandler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        data = self.server.data if self.path.startswith("/toy") else b""
        first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        part = data[int(first) : int(last) + 1 if last else None]
        self.send_response((206 if "Range" in self.headers else 200) if data else 404)
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return part

    def log_message(self, *_):
        pass


def test_urls(toy_file, events, tmp_path):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), RangeHandler) as server:
        threading.Thread(target=functools.partial(server.serve_forever, 0.01), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        try:
            io.write_hit_table(tmp_path / "toy.parquet", events)
            for name, path in (("toy.parquet", tmp_path / "toy.parquet"), ("toy.root", toy_file)):
                server.data = path.read_bytes()
                remote = io.read_events(f"{address}/{name}", truth=True)
                assert same(remote, events)
                assert remote.file[0] == f"{address}/{name}"
            with pytest.raises(InputError, match="cannot be opened"):
                io.read_events(f"{address}/absent.root")
            server.data = server.data[:5000]
            with pytest.raises(InputError, match=r"toy\.root"):
                io.read_events(f"{address}/toy.root")
        finally:
            server.shutdown()
