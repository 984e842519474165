"""The command line under kills, interrupts, full disks and broken servers, with the light job."""

import os
import re
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

from garlic_gpu.data import demo_file
from garlic_gpu.errors import GarlicError, InputError
from garlic_gpu.io import load_photon_table
from garlic_gpu.run.driver import run_job
from tests.run.light import light_job, wait_for


class Reco:
    """`garlic-gpu reco` in a process group of its own, as a shell starts it."""

    def __init__(self, gate, arguments, limit_bytes):
        def prepare():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            if limit_bytes:
                resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes))

        self.gate = gate
        self.process = subprocess.Popen(
            [sys.executable, "-c", "from tests.run.light import main; main()", "reco", "--device=cpu", *arguments],
            cwd=Path(__file__).parents[2],
            env={**os.environ, "GATE": str(gate), "PYTHONDONTWRITEBYTECODE": "1"},
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=prepare,
        )

    def wait_at_gate(self):
        """The number of a process that is in the middle of the gated file."""

        def arrived():
            assert self.process.poll() is None, self.process.stderr.read()
            return list(self.gate.glob("*.pid"))

        return int(wait_for(arrived)[0].stem)

    def open_gate(self):
        (self.gate / "open").touch()

    def end(self):
        """Returns only once every worker has gone, since they share its standard error."""
        _, errors = self.process.communicate(timeout=240)
        assert "Traceback" not in errors, errors
        return self.process.returncode, errors


@pytest.fixture
def reco(tmp_path):
    started = []
    (gate := tmp_path / "gate").mkdir()

    def start(*arguments, limit_bytes=None):
        started.append(Reco(gate, map(str, arguments), limit_bytes))
        return started[-1]

    yield start
    for run in started:
        if run.process.poll() is None:
            os.killpg(run.process.pid, signal.SIGKILL)
            run.process.communicate()


@pytest.mark.parametrize(
    ("stop", "status", "options"),
    [
        (signal.SIGKILL, -9, []),
        (signal.SIGINT, 130, []),
        (signal.SIGKILL, -9, ["--workers=1"]),
        (signal.SIGINT, 130, ["--workers=2"]),
    ],
)
def test_a_stopped_run_is_completed_by_a_rerun(stop, status, options, reco, copies, tmp_path, assert_complete):
    files, output = copies("a", "gated", "c"), tmp_path / "out"
    run = reco(*files, "-o", output, *options)
    run.wait_at_gate()
    wait_for(lambda: list(output.glob("*.parquet")))
    # Ctrl-C goes to the whole group; a kill to the command alone, whose workers must follow it.
    (os.killpg if stop == signal.SIGINT else os.kill)(run.process.pid, stop)
    assert run.end()[0] == status

    with pytest.raises(InputError, match="did not finish"):
        load_photon_table(output)
    n_done = sum(len(load_photon_table(part)) for part in output.glob("*.parquet"))
    assert run_job(light_job(), files, output).n_new_events == 24 - n_done < 24
    assert_complete(output, files)


def test_ctrl_c_while_the_workers_start(reco, copies, tmp_path):
    run = reco(*copies("gated"), "-o", tmp_path / "out", "--workers=1")
    wait_for(lambda: run.process.poll() is not None or len(psutil.Process(run.process.pid).children()) > 1)
    os.killpg(run.process.pid, signal.SIGINT)
    assert run.end()[0] == 130
    assert not (tmp_path / "out").exists()


def test_a_terminated_run_leaves_no_file(reco, copies, tmp_path):
    run = reco(*copies("a", "gated"), "-o", tmp_path / "out" / "photons.parquet")
    run.wait_at_gate()
    run.process.terminate()
    assert run.end()[0] == 130
    assert list(tmp_path.glob("out/*")) == []


def test_a_killed_worker_costs_nothing_and_all_listen_on_loopback(reco, copies, tmp_path, assert_complete):
    files, output = copies("a", "gated", "c"), tmp_path / "photons.parquet"
    run = reco(*files, "-o", output, "--workers=2")
    worker = run.wait_at_gate()
    family = [psutil.Process(run.process.pid), *psutil.Process(run.process.pid).children(recursive=True)]
    listening = [link.laddr.ip for each in family for link in each.net_connections() if link.status == "LISTEN"]
    assert len(listening) >= 3 and set(listening) == {"127.0.0.1"}

    assert worker in [each.pid for each in family[1:]]
    os.kill(worker, signal.SIGKILL)
    run.open_gate()
    assert run.end()[0] == 0
    assert_complete(output, files)


@pytest.mark.parametrize("name", ["out", "photons.root"])
def test_a_second_run_on_the_same_output_is_refused(name, reco, copies, tmp_path, assert_complete):
    files, output = copies("a", "gated"), tmp_path / name
    run = reco(*files, "-o", output)
    run.wait_at_gate()
    for _ in range(2):  # the first refusal must leave the lock in place
        with pytest.raises(GarlicError, match="another run is writing"):
            run_job(light_job(), files, output, overwrite=True)
    run.open_gate()
    assert run.end()[0] == 0
    assert_complete(output, files)


@pytest.mark.parametrize("name", ["out", "photons.parquet", "photons.root"])
def test_a_full_disk_is_an_error_and_not_a_bad_file(name, reco, copies, tmp_path, assert_complete):
    """A limit on the size of files makes writes fail part-way, as a full disk does, and needs no privileges."""
    files, output = copies("a", "b"), tmp_path / "disk" / name
    status, errors = reco(*files, "-o", output, "--skip-bad-files", limit_bytes=2000).end()
    assert status == 1 and f"cannot write {output}" in errors and "Skipped" not in errors
    assert list(output.parent.iterdir()) == []
    run_job(light_job(), files, output)
    assert_complete(output, files)


class FlakyHandler(BaseHTTPRequestHandler):
    """Serves the demo file by ranges, and hangs up in mid-answer once the server's `budget` of bytes is spent."""

    protocol_version = "HTTP/1.1"
    data = demo_file().read_bytes()

    def do_HEAD(self):
        asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start, last = (int(asked[1]), int(asked[2] or len(self.data))) if asked else (0, len(self.data))
        body = self.data[start : last + 1]
        self.send_response(206 if asked else 200)
        self.send_header("Content-Length", len(body))
        self.send_header("Accept-Ranges", "bytes")
        if asked:
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(self.data)}")
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        self.server.sent += len(body)
        self.close_connection = self.server.sent > self.server.budget
        with suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2] if self.close_connection else body)

    def log_message(self, *arguments):
        pass


def test_a_server_that_breaks_off(reco, copies, tmp_path, assert_complete):
    with ThreadingHTTPServer(("127.0.0.1", 0), FlakyHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        server.sent, server.budget = 0, float("inf")
        url = f"http://127.0.0.1:{server.server_port}/events.root"
        files, output = [url, *copies("b")], tmp_path / "out"
        run_job(light_job(), [url], tmp_path / "whole.parquet")
        needed = server.sent

        server.sent, server.budget = 0, needed - 1
        with pytest.raises(InputError, match=url):
            run_job(light_job(), files, output)
        server.sent = 0
        status, errors = reco(*files, "-o", output, "--skip-bad-files").end()
        assert status == 3 and url in errors
        assert_complete(output, files[1:])

        server.budget = float("inf")
        assert run_job(light_job(), files, output).n_new_events == 8
        assert_complete(output, files)
        assert run_job(light_job(), files, output).n_new_events == 0
        server.shutdown()
