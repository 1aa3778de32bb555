import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import runner.data
from propagation.errors import InputError
from runner.data import actor, graphsaint, planetoid
from runner.data.download import download
from runner.data.source import Source
from tests.data import layouts


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path[1:])
        self.send_response(404 if body is None else 200)
        if self.server.announced:
            self.send_header("Content-Length", str(self.server.announced))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("SMOOTHGRAPH_OFFLINE")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.announced = {}, [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def flickr(server, monkeypatch, tmp_path_factory):
    """dataset=flickr, with its files on the local server."""
    layouts.graphsaint(folder := tmp_path_factory.mktemp("served"))
    server.files = {path.name: path.read_bytes() for path in folder.iterdir()}
    source = replace(graphsaint.FLICKR, files={n: f"{server.url}/{n}" for n in graphsaint.FILES})
    monkeypatch.setattr(graphsaint.flickr, "source", source)


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_absent_files_are_fetched_once(flickr, server, settings, load, tmp_path):
    assert len(runner.data.missing(settings("flickr"), tmp_path)) == 4
    assert server.requests == []
    assert np.array_equal(load("flickr").labels, layouts.LABELS)
    load("flickr")
    assert len(server.requests) == 4
    assert contents(tmp_path / "Flickr/raw") == server.files


@pytest.mark.parametrize("name", graphsaint.FILES[:3])
@pytest.mark.parametrize("fault", ["page", "half", "absent", "empty"])
def test_a_bad_download_is_refused_and_a_retry_works(name, fault, flickr, server, load, tmp_path):
    good = server.files[name]
    page = b"\n<!DOCTYPE html><html>Quota exceeded</html>"
    server.files[name] = {"page": page, "half": good[: len(good) // 2], "empty": b""}.get(fault)
    with pytest.raises(InputError) as error:
        load("flickr")
    assert f"{name} from {server.url}/{name}" in str(error.value)
    assert str(tmp_path / "Flickr/raw") in str(error.value)
    assert contents(tmp_path / "Flickr/raw").items() <= server.files.items()
    assert not (tmp_path / "Flickr/raw" / name).exists()
    server.files[name] = good
    assert np.array_equal(load("flickr").graph.features, layouts.DENSE)


@pytest.mark.parametrize("check", ["length", "sha256", "lines"])
def test_half_a_text_file_is_refused(check, server, tmp_path):
    whole = b"1\n2\n"
    known = {"sha256": {"a": hashlib.sha256(whole).hexdigest()}, "lines": {"a": 2}}
    source = Source(
        ("x",), {"a": f"{server.url}/a"}, 1, **{k: known[k] for k in known if k == check}
    )
    server.announced = len(whole) if check == "length" else None
    server.files["a"] = whole[:2]
    with pytest.raises(InputError, match="Cannot download"):
        download(source, tmp_path)
    assert contents(tmp_path) == {}
    server.files["a"] = whole
    download(source, tmp_path)
    assert contents(tmp_path) == {"a": whole}


@pytest.mark.parametrize("top", ["", "top/"])
def test_an_archive_adds_only_the_absent_files(top, server, tmp_path):
    source = Source(("x",), dict.fromkeys(["raw/a", "b"], f"{server.url}/z"), 1, zipped=True)
    (tmp_path / "b").write_bytes(b"mine")
    archive = zipped({f"{top}raw/a": b"payload", f"{top}b": b"theirs", f"{top}other": b""})
    flipped = archive.replace(b"payload", b"paylaod")
    for bad in (archive[:-30], flipped, zipped({"other": b""})):
        server.files["z"] = bad
        with pytest.raises(InputError, match=f"raw/a\nThey are in {server.url}/z"):
            download(source, tmp_path)
        assert contents(tmp_path) == {"b": b"mine"}
    server.files["z"] = archive
    download(source, tmp_path)
    assert contents(tmp_path) == {"raw/a": b"payload", "b": b"mine"}


def test_without_a_connection_the_message_says_what_to_put_where(flickr, server, load, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=r"ConnectionError.*Flickr/raw:\n  adj_full.npz from"):
        load("flickr")


def test_offline_nothing_is_requested_or_written(flickr, server, load, monkeypatch, tmp_path):
    monkeypatch.setenv("SMOOTHGRAPH_OFFLINE", "1")
    with pytest.raises(InputError, match="SMOOTHGRAPH_OFFLINE is set"):
        load("flickr")
    assert server.requests == list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "reader", [planetoid.cora, planetoid.citeseer, planetoid.pubmed, actor.actor]
)
def test_the_real_files_pass_their_checks(reader, real_data, server, tmp_path):
    server.files = contents(reader.source.folder(real_data))
    urls = {name: f"{server.url}/{name}" for name in reader.source.files}
    download(replace(reader.source, files=urls), tmp_path)
    assert contents(tmp_path) == {name: server.files[name] for name in urls}
