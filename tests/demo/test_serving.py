"""The server, the static folder, the caches and the command. None of this needs a browser."""

import base64
import gzip
import hashlib
import io
import signal
import socket
import subprocess
import sys
import tarfile
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from smsnet.core import errors
from smsnet.core.errors import InputError, SmsnetError
from smsnet.demo import graphs, runtime, server
from smsnet.demo.site import write_site
from smsnet.formats.ledger import LEDGER_NAME
from smsnet.models.catalogue import open_model

SITE = {"index.html": b"<p>page", "models/pose.onnx": b"graph"}


def get(url, path, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def test_the_server_gives_out_only_the_demos_files(serve, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("private")
    url = serve(SITE)
    status, body, headers = get(url, "/?from=phone")
    assert (status, body) == (200, b"<p>page")
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")
    for path in (
        "/notes.txt",
        "/models/../notes.txt",
        "/%2e%2e/site.py",
        "/../site.py",
        "/models/",
        f"/{tmp_path}/notes.txt",
    ):
        assert get(url, path)[0] == 404
    assert get(url, "/models/pose.onnx", Host="localhost:9000")[:2] == (200, b"graph")
    assert get(url, "/models/pose.onnx", Host="example.com")[0] == 403


def test_a_busy_port(serve, monkeypatch):
    busy = urlsplit(serve(SITE)).port
    with pytest.raises(InputError, match=f"port {busy}.*--port"):
        server.open_server(SITE, busy)
    monkeypatch.setattr(server, "USUAL_PORT", busy)
    with server.open_server(SITE) as other:
        assert other.server_address[0] == "127.0.0.1" and other.server_address[1] != busy


def test_a_folder_keeps_its_other_files_and_can_be_written_again(tmp_path):
    (tmp_path / "CNAME").write_text("mine")
    write_site({"index.html": b"older", "models/private.onnx": b"older"}, tmp_path)
    write_site(SITE, tmp_path)
    (tmp_path / LEDGER_NAME).unlink()  # As a copy to a host may leave it behind.
    write_site(SITE, tmp_path)
    (tmp_path / LEDGER_NAME).unlink()
    found = {file.relative_to(tmp_path).as_posix(): file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    assert found == SITE | {"CNAME": b"mine"}


@pytest.mark.parametrize("name", ["index.html", "models"])
def test_nothing_is_written_if_a_users_file_is_in_the_way(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} exists"):
        write_site(SITE, tmp_path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "mine")]


@pytest.mark.parametrize("name", ["index.html", "models/pose.onnx", "models/added.txt"])
def test_an_edited_site_is_kept(tmp_path, name):
    write_site(SITE, tmp_path)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="may hold your work"):
        write_site(SITE, tmp_path)
    assert (tmp_path / name).read_text() == "mine"


@pytest.fixture
def registry(serve, monkeypatch, tmp_path):
    """A mirror with a made-up release, for a user without npm. Gives its address and its files."""
    package = runtime.PACKAGES[0]
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name in [*package.files, "package/README.md"]:
            member = tarfile.TarInfo(name)
            member.size = len(name)
            archive.addfile(member, io.BytesIO(name.encode()))
    files = {f"mirror/{package.name}/-/{package.archive}": buffer.getvalue()}
    url = serve(files) + "mirror/"
    digest = base64.b64encode(hashlib.sha512(buffer.getvalue()).digest())
    monkeypatch.setattr(runtime, "PACKAGES", [package._replace(sha512=digest)])
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("npm_config_registry", raising=False)
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", url)
    return url, files


@pytest.mark.parametrize("setting", ["environment", ".npmrc"])
def test_the_runtime_comes_once_from_the_users_registry(registry, tmp_path, monkeypatch, setting):
    url, published = registry
    if setting == ".npmrc":
        monkeypatch.delenv("NPM_CONFIG_REGISTRY")
        (tmp_path / ".npmrc").write_text(f"; registry=none\r\n@scope:registry=none\r\nregistry = {url}\r\n")
    files = runtime.runtime_files(tmp_path, print)
    assert gzip.decompress(files[1].read_bytes()) == b"package/dist/ort-wasm-simd-threaded.wasm"
    assert set(files[0].parent.iterdir()) == set(files)
    published.clear()
    assert runtime.runtime_files(tmp_path, print) == files


def test_a_changed_runtime_is_refused(registry, tmp_path):
    published = registry[1]
    published[next(iter(published))] += b"\0"
    with pytest.raises(SmsnetError, match="SHA-512"):
        runtime.runtime_files(tmp_path, print)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("npm", ["if installed", "absent"])
def test_no_network_is_explained(tmp_path, monkeypatch, npm):
    if npm == "absent":
        monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("npm_config_registry", raising=False)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(SmsnetError, match="first start needs the network"):
            runtime.runtime_files(tmp_path, print)


def test_graphs_are_exported_again_only_when_the_weights_change(tmp_path, monkeypatch):
    monkeypatch.setattr(graphs, "write_checked", lambda network, format, path, *_: path.touch())
    model, path, exported = open_model("large").first_stacks(3), tmp_path / "own.safetensors", []
    last = next(name for name in model.weights if name.startswith("stacks.2."))
    for weights, total in (
        (model.weights, 7),
        (model.weights, 7),
        (model.weights | {last: model.weights[last] + 1}, 8),
    ):
        replace(model, weights=weights).write(path)
        sizes, first, _ = graphs.page_models(str(path), None, None, tmp_path, exported.append)
        assert ([graph.name for graph in sizes], first, len(exported)) == (["tiny", "small", "full"], 2, total)


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(SmsnetError, match=r'pip install "\.\[export\]"'):
        graphs.page_models("small", None, None, tmp_path, print)


@pytest.mark.parametrize("name", ["absent.safetensors", "absent.onnx"])
def test_the_command_names_a_missing_model(run_smsnet, name):
    result = run_smsnet("demo", "--model", name, "--no-open")
    assert result.returncode == 1 and f"{name}: no such model" in result.stderr


def test_the_command_writes_a_folder_and_serves_an_onnx_file(site, model_file, run_smsnet, tmp_path):
    assert run_smsnet("demo", "--model", model_file, "--out", "www").returncode == 0
    model = tmp_path / "www" / "models" / "pose-1.onnx"
    command = [sys.executable, "-m", "smsnet", "demo", "--model", model, "--port", "0", "--no-open"]
    # A test run in the background inherits an ignored Ctrl+C.
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed_interrupts) as process:
        try:
            assert get(process.stdout.readline().strip(), "/models/pose-1.onnx")[:2] == (200, model.read_bytes())
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()
