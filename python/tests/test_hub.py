"""Downloading the image model, from a small hub and through small proxies on the loopback interface."""

import hashlib
import os
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

import numpy as np
import pytest
from tiny_pictures import COMMIT, MODEL, fill_cache, model_files, pixels, save, write_files

import nearkin

WEIGHTS, PREPROCESSING = "model.safetensors", "preprocessor_config.json"


class HubRequest(BaseHTTPRequestHandler):
    """Small files are redirected within the hub, and the weights to a file server, as on the real one."""

    def do_HEAD(self):
        hub, (*_, revision, name) = self.server, self.path.split("/")
        hub.requests.append((self.command, self.path, self.headers))
        commit = hub.main if revision == "main" else revision
        data = hub.commits.get(commit, {}).get(name)
        fault = hub.faults.pop(0) if hub.faults and (self.command, name) == hub.faulty else None
        if isinstance(fault, int):
            return self.answer(fault, {"retry-after": 0})
        if fault == "hang up":
            return None
        if self.headers["authorization"] == "Bearer stale":
            return self.answer(401)
        if hub.moved_to:
            return self.answer(308, {"location": hub.moved_to + self.path})
        if data is None or (MODEL not in self.path and "/resolve/" in self.path):
            return self.answer(404)
        tag = (hashlib.sha256 if name == WEIGHTS else hashlib.sha1)(data).hexdigest()
        if "/resolve/" in self.path and name == WEIGHTS:
            where = {"location": f"{hub.storage.url}/storage/{commit}/{name}", "x-linked-etag": f'"{tag}"'}
            return self.answer(302, where | {"x-repo-commit": commit})
        if "/resolve/" in self.path:
            return self.answer(307, {"location": f"/small/{commit}/{name}"})
        start = int(self.headers.get("range", "bytes=0-")[6:-1]) if fault != "ignore range" else 0
        headers = {"etag": f'W/"{tag}"', "x-repo-commit": commit, "content-length": len(data) - start}
        headers["content-range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        body = {"cut": data[start : start + 1000], "damage": bytes(len(data) - start)}.get(fault, data[start:])
        return self.answer(206 if start else 200, headers, body)

    do_GET = do_HEAD

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in ({"content-length": 0} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *_):
        pass


class Tunnel(StreamRequestHandler):
    """A SOCKS 5 or an HTTP proxy, which leads only to the loopback interface."""

    rbufsize = 0

    def handle(self):
        if (first := self.rfile.read(1)) == b"\x05":
            self.rfile.read(self.rfile.read(1)[0])
            self.wfile.write(b"\x05\x00")
            port, line = int.from_bytes(self.request.recv(512)[-2:], "big"), b""
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        else:
            line = first + self.rfile.readline()
            port = urlsplit(line.split()[1]).port
        self.server.requests.append(port)
        with socket.create_connection(("127.0.0.1", port)) as far:
            far.sendall(line)
            while data := (source := select.select([self.request, far], [], [])[0][0]).recv(1 << 16):
                (far if source is self.request else self.request).sendall(data)


@pytest.fixture
def serve():
    servers = []

    def start(kind=ThreadingHTTPServer, handler=HubRequest):
        server = kind(("127.0.0.1", 0), handler)
        server.daemon_threads, server.url = True, f"http://127.0.0.1:{server.server_address[1]}"
        server.requests, server.faults, server.faulty, server.moved_to = [], [], ("GET", WEIGHTS), None
        server.commits, server.main, server.storage = {COMMIT: model_files()}, COMMIT, server
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def hub(serve, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGINGFACE_", "TRANSFORMERS_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    hub = serve()
    hub.storage, hub.cache = serve(), tmp_path / "home/hub"
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    return hub


def embed(model=MODEL):
    return nearkin.embed_images(pixels(1), model=model)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return embed(write_files(tmp_path_factory.mktemp("model"), model_files()))


def test_a_download_fills_the_standard_cache_and_then_needs_no_network(hub, expected, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(OSError, match=r'HF_HUB_OFFLINE.*model="FOLDER"'):
        embed()
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert np.array_equal(embed(), expected)
    assert (hub.cache / f"models--tiny--dinov2/snapshots/{COMMIT}" / WEIGHTS).read_bytes() == model_files()[WEIGHTS]
    hub.requests.clear()
    assert np.array_equal(embed(), expected)
    assert not hub.requests


def test_the_most_specific_variable_names_the_cache(hub, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_HOME")
    for variable, cache in {"XDG_CACHE_HOME": "huggingface/hub", "HF_HOME": "hub", "HF_HUB_CACHE": ""}.items():
        monkeypatch.setenv(variable, str(tmp_path / variable))
        embed()
        assert (tmp_path / variable / cache / "models--tiny--dinov2").is_dir()


def test_a_partly_filled_cache_is_completed(hub, expected, monkeypatch):
    fill_cache(hub.cache, {name: data for name, data in model_files().items() if name != PREPROCESSING})
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(OSError, match=f"the {PREPROCESSING} of this image model"):
        embed()
    monkeypatch.delenv("HF_HUB_OFFLINE")
    assert np.array_equal(embed(), expected)
    assert not hub.storage.requests


def test_a_model_without_preprocessing_is_asked_for_it_once(hub):
    del hub.commits[COMMIT][PREPROCESSING]
    embed()
    hub.requests.clear()
    embed()
    assert not hub.requests


def test_a_mirror_may_have_a_path_and_redirect_elsewhere_but_keeps_the_token(hub, serve, expected, monkeypatch):
    mirror = serve()
    mirror.moved_to = hub.url
    monkeypatch.setenv("HF_ENDPOINT", f"{mirror.url}/models/")
    monkeypatch.setenv("HF_TOKEN", "fresh")
    assert np.array_equal(embed(), expected)
    assert {headers["authorization"] for *_, headers in mirror.requests} == {"Bearer fresh"}
    assert {headers["authorization"] for *_, headers in hub.requests + hub.storage.requests} == {None}


@pytest.mark.parametrize("fault", [429, 503, "hang up"])
def test_a_passing_fault_is_tried_again(hub, expected, fault):
    hub.faults, hub.faulty, hub.storage.faults = [fault], ("HEAD", "config.json"), [fault]
    assert np.array_equal(embed(), expected)
    assert not hub.faults + hub.storage.faults


def test_a_download_resumes_within_a_run_and_in_the_next(hub, expected):
    hub.storage.faults = ["cut", "cut", *[503] * 4]
    with pytest.raises(OSError, match="503"):
        embed()
    assert np.array_equal(embed(), expected)
    assert [headers["range"] for *_, headers in hub.storage.requests] == [None, "bytes=1000-", *["bytes=2000-"] * 5]


@pytest.mark.parametrize("fault", ["ignore range", "damage", 416])
def test_a_download_that_cannot_resume_starts_again(hub, expected, fault):
    hub.storage.faults = ["cut", fault]
    assert np.array_equal(embed(), expected)


def test_a_damaged_download_is_not_kept(hub, expected):
    hub.storage.faults = ["damage"]
    with pytest.raises(OSError, match="damaged"):
        embed()
    assert np.array_equal(embed(), expected)


def test_an_unknown_model_or_a_commit_that_is_a_path_is_an_error(hub):
    with pytest.raises(OSError, match="404"):
        embed("tiny/other")
    hub.main, hub.commits[".."] = "..", model_files()
    with pytest.raises(OSError, match="does not answer as a model hub"):
        embed()
    assert not hub.cache.exists()


def test_a_stale_token_is_named_and_not_shown(hub, monkeypatch):
    write_files(hub.cache.parent, {"token": b"stale\n"})
    with pytest.raises(OSError, match=r"the token in \S*token, which may have expired"):
        embed()
    monkeypatch.setenv("HF_TOKEN", "stale")
    with pytest.raises(OSError, match="the token in HF_TOKEN") as refusal:
        embed()
    assert "Bearer" not in str(refusal.value)


@pytest.mark.parametrize(
    ("variable", "scheme"), [("ALL_PROXY", "socks5"), ("all_proxy", "socks5h"), ("http_proxy", "http")]
)
def test_a_proxy_carries_every_request(hub, serve, expected, monkeypatch, variable, scheme):
    proxy = serve(ThreadingTCPServer, Tunnel)
    monkeypatch.setenv(variable, proxy.url.replace("http", scheme))
    assert np.array_equal(embed(), expected)
    assert len(proxy.requests) == len(hub.requests + hub.storage.requests)


def test_a_proxy_is_passed_by_only_where_the_user_says(hub, serve, expected, monkeypatch):
    proxy = serve(ThreadingTCPServer, Tunnel)
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "gopher"))
    with pytest.raises(OSError, match="ALL_PROXY is not the address"):
        embed()
    assert not hub.requests
    monkeypatch.setenv("ALL_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert np.array_equal(embed(), expected)
    assert not proxy.requests


def test_an_index_fetches_the_revision_that_made_it(hub, monkeypatch, tmp_path):
    query = save(tmp_path / "photos/a.png", pixels(1))
    index = nearkin.index_images(query.parent, tmp_path / "i.nk", model=MODEL)
    hub.main, hub.commits["beef"] = "beef", model_files(seed=1)
    hub.storage.commits = hub.commits
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "elsewhere"))
    newer = embed()
    assert nearkin.search_images(index, query, k=1)[str(query)][0][1] < 1e-9
    assert np.array_equal(embed(), newer)
