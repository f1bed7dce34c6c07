"""Downloads, from folders and from a server that the test starts."""

import hashlib
import http.server
import io
import json
import threading
import zipfile

import pytest

from studies import cli, contents, free_port, litter, running, wait_until

CONTENT = bytes(range(256)) * 2000
NAME = "isolet1+2.data"


class Handler(http.server.BaseHTTPRequestHandler):
    """Gives each scripted answer in turn: a body, an error's number, "cut" or "stall"."""

    def do_GET(self):
        self.server.paths.append(self.path)
        answer = self.server.predictions.pop(0) if self.server.predictions else 404
        if isinstance(answer, int):
            return self.send_error(answer)
        body = answer if isinstance(answer, bytes) else CONTENT
        self.send_response(200)
        self.send_header("Content-Length", str(2**40 if answer == "huge" else len(body)))
        self.end_headers()
        self.wfile.write(body if body is answer else body[:200_000])
        if answer == "stall":
            self.server.released.wait(60)
        return None

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.predictions, server.paths, server.released = [], [], threading.Event()
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def workspace(tmp_path, addresses, **more):
    cli(tmp_path, "init", "study")
    files = {NAME: {"sha256": hashlib.sha256(CONTENT).hexdigest(), "addresses": addresses}}
    manifest = {"isolet": {"folder": "isolet", "files": files, **more}}
    (tmp_path / "study/data/sources.json").write_text(json.dumps(manifest))
    return tmp_path / "study"


def fetched(folder):
    return contents(folder / "data/raw/isolet", ".").get(NAME)


def test_a_broken_transfer_is_retried_and_a_whole_file_is_not_fetched_again(tmp_path, server):
    folder, server.predictions = workspace(tmp_path, [f"{server.address}/a"]), [503, "cut", CONTENT]
    cli(folder, "download", "isolet")
    cli(folder, "download", "isolet")
    assert fetched(folder) == CONTENT and len(server.paths) == 3


@pytest.mark.parametrize("kind", ["folder", "address"])
def test_the_mirror_comes_first(tmp_path, server, monkeypatch, kind):
    folder, server.predictions = workspace(tmp_path, [f"{server.address}/publisher"]), [CONTENT]
    (tmp_path / "mirror/isolet").mkdir(parents=True)
    (tmp_path / "mirror/isolet" / NAME).write_bytes(CONTENT)
    monkeypatch.setenv("BELIEFBOX_MIRROR", "../mirror" if kind == "folder" else server.address)
    cli(folder, "download", "isolet")
    assert fetched(folder) == CONTENT
    assert server.paths == ([] if kind == "folder" else ["/isolet/isolet1%2B2.data"])


def test_failure_names_the_file_each_cause_and_the_way_to_supply_it(tmp_path, server):
    addresses = [f"{server.address}/a", f"{server.address}/b", f"http://127.0.0.1:{free_port()}/c"]
    folder, server.predictions = workspace(tmp_path, addresses), [b"other"] * 3 + ["huge"]
    output = cli(folder, "download", "isolet", fails=True)
    for words in ("/a: wrong checksum", "/b: larger than the limit", "/c: no answer"):
        assert words in output
    assert f"save it as data/raw/isolet/{NAME}" in output
    assert fetched(folder) is None and litter(folder) == []
    (folder / "data/raw/isolet" / NAME).write_bytes(CONTENT)
    assert cli(folder, "download", "isolet") == ""


def test_the_publishers_archive_is_the_last_resort(tmp_path, server):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(NAME, CONTENT)
    about = {"address": server.address, "sha256": hashlib.sha256(packed.getvalue()).hexdigest()}
    folder, server.predictions = workspace(tmp_path, [], archive=about), [packed.getvalue()]
    cli(folder, "download", "isolet")
    assert fetched(folder) == CONTENT


def test_a_killed_download_is_never_taken_for_a_whole_file(tmp_path, server):
    folder, server.predictions = workspace(tmp_path, [server.address]), ["stall", CONTENT]
    with running(folder, "beliefbox", "download", "isolet"):
        wait_until(lambda: any(contents(folder, ".beliefbox/downloads").values()))
    assert contents(folder, "data/raw") == {}
    (folder / "data/raw/isolet" / NAME).write_bytes(CONTENT[:1000])  # as another tool might leave
    assert "wrong checksum" in cli(folder, "download", "isolet")
    assert fetched(folder) == CONTENT and litter(folder) == []
