import hashlib
import os
import shutil
import struct
import subprocess
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from baremetal_ha import conf as options
from baremetal_ha.images import store as store_module
from baremetal_ha.images.checksums import Checksum
from baremetal_ha.images.store import ImageStore
from baremetal_ha.model.errors import Invalid, TooLarge, Unavailable
from tests.harness.deployment import write_config
from tests.harness.provisioning import IMAGE, ImageServer

MIB = 1024 * 1024


def sha256(content):
    return Checksum("sha256", hashlib.sha256(content).hexdigest())


def qcow2(*, backing_file=False, data_file=False):
    """A version 3 header, and nothing behind it."""
    header = struct.pack(">4sIQIIQ", b"QFI\xfb", 3, 512 * backing_file, 11 * backing_file, 16, MIB)
    return (header.ljust(72, b"\0") + struct.pack(">Q", 4 * data_file)).ljust(4096, b"\0")


@pytest.fixture
def server():
    started = ImageServer()
    yield started
    started.stop()


@pytest.fixture
def allowed(tmp_path):
    (folder := tmp_path / "allowed").mkdir()
    return folder


@pytest.fixture
def open_store(tmp_path, allowed):
    def build(**groups):
        usual = {
            "DEFAULT": {"state_path": tmp_path / "state"},
            "conductor": {"file_url_allowed_paths": allowed},
        }
        return ImageStore(options.load([str(write_config(tmp_path / "conf", usual, groups))]))

    return build


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def cached(tmp_path):
    return lambda: [path.read_bytes() for path in tmp_path.glob("state/images/*/data")]


@pytest.fixture
def no_converter(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(store_module, "convert_to_raw", lambda *_: pytest.fail("it was converted"))


@pytest.mark.parametrize(
    ("content", "declared", "cause"),
    [
        (qcow2(), "raw", "declared as raw, but its content is qcow2"),
        (qcow2(backing_file=True), "qcow2", "unsafe.*backing_file"),
        (qcow2(data_file=True), None, "unsafe.*data_file"),
        (b"conectix".ljust(4096, b"\0"), None, "vhd format"),
        (qcow2().ljust(32768, b"\0") + b"\1CD001".ljust(4096, b"\0"), None, "several formats"),
    ],
    ids=["raw is qcow2", "backing file", "data file", "vhd", "polyglot"],
)
def test_refused_from_its_header(store, server, cached, no_converter, content, declared, cause):
    with pytest.raises(Invalid, match=cause):
        store.fetch_disk(server.put("disk", content), sha256(content), declared)
    assert cached() == []


def test_a_cached_qcow2_is_no_more_raw_than_a_new_one(open_store, server):
    store = open_store(DEFAULT={"force_raw_images": False})
    url = server.put("disk", qcow2())
    assert store.fetch_disk(url, sha256(qcow2()), "qcow2").disk_format == "qcow2"

    with pytest.raises(Invalid, match="declared as raw"):
        store.fetch_disk(url, sha256(qcow2()), "raw")


@pytest.mark.skipif(not shutil.which("qemu-img"), reason="qemu-img is not installed")
def test_a_qcow2_is_served_raw_with_the_raw_checksum(store, allowed):
    raw = IMAGE.ljust(MIB, b"\0")
    (allowed / "raw").write_bytes(raw)
    subprocess.run(["qemu-img", "convert", "-O", "qcow2", "raw", "disk"], cwd=allowed, check=True)

    disk = store.fetch_disk(f"file://{allowed}/disk", sha256((allowed / "disk").read_bytes()), None)

    assert (disk.disk_format, disk.virtual_size, disk.sha256) == ("raw", MIB, sha256(raw).digest)
    with store.open(disk.ref) as opened:
        assert opened.file.read() == raw


def test_only_regular_files_inside_the_allowed_directories_are_read(
    store, allowed, tmp_path, monkeypatch
):
    (tmp_path / "private").write_bytes(IMAGE)
    (tmp_path / "allowed-too").write_bytes(IMAGE)
    (allowed / "link").symlink_to(tmp_path / "private")
    (allowed / "up").symlink_to(tmp_path)
    os.mkfifo(allowed / "pipe")

    def no_reading(*_):
        pytest.fail("a byte was read")

    for path in [
        "/dev/zero",
        f"{allowed}/../private",
        f"{allowed}/%2e%2e/private",
        f"{allowed}/link",
        f"{allowed}/up/private",
        f"{allowed}-too",
        f"{allowed}/pipe",
        f"{allowed}/a%00b",
        f"{allowed}",
    ]:
        with monkeypatch.context() as patch, pytest.raises(Invalid):
            patch.setattr(os, "read", no_reading)
            store.fetch_disk(f"file://{path}", sha256(IMAGE), None)


def test_the_services_own_state_is_not_an_image(open_store, tmp_path):
    store = open_store(conductor={"file_url_allowed_paths": tmp_path})
    (tmp_path / "state").mkdir()
    (tmp_path / "state" / "database").write_bytes(b"passwords")

    with pytest.raises(Invalid, match="outside"):
        store.fetch_file(f"file://{tmp_path}/state/database")


def test_a_mismatch_is_neither_converted_nor_cached(store, server, cached, no_converter):
    with pytest.raises(Invalid, match="does not match its checksum"):
        store.fetch_disk(server.put("disk", qcow2()), sha256(IMAGE), "qcow2")
    assert cached() == []


@pytest.mark.parametrize("login", ["in the URL", "configured"])
def test_redirects_are_followed_without_the_credentials(open_store, server, login):
    other = ImageServer()
    url = server.redirect("first", 302, "/second")
    server.redirect("second", 307, other.put("disk", IMAGE))
    configured = {
        "image_server_auth_strategy": "http_basic",
        "image_server_user": "me",
        "image_server_password": "hunter2",
        "image_server_auth_hosts": "127.0.0.1",
    }
    store = open_store(deploy=configured if login == "configured" else {})

    store.fetch_disk(
        url if login == "configured" else url.replace("//", "//me:hunter2@"), sha256(IMAGE), "raw"
    )

    other.stop()
    assert server.authorizations == ["Basic bWU6aHVudGVyMg=="] * 2
    assert other.authorizations == [None]


def test_redirects_end_and_stay_on_the_web(store, server, allowed):
    (allowed / "disk").write_bytes(IMAGE)
    for location, cause in (("/loop", "more than 5"), (f"file://{allowed}/disk", "not HTTP")):
        with pytest.raises(Invalid, match=cause):
            store.fetch_disk(server.redirect("loop", 302, location), sha256(IMAGE), None)


def test_a_download_that_breaks_off_is_not_cached_and_its_secrets_not_shown(store, server, cached):
    url = server.put("disk", lambda handler: handler.answer(200, b"half", **{"Content-Length": 8}))

    with pytest.raises(Unavailable) as raised:
        store.fetch_file(url.replace("//", "//me:hunter2@") + "?signature=hunter2")

    assert "hunter2" not in str(raised.value)
    assert cached() == []


def test_many_who_ask_at_once_share_one_download(open_store, server):
    everybody = threading.Barrier(8)
    url, stores = server.put("disk", IMAGE), [open_store() for _ in range(8)]

    def fetch(store):
        everybody.wait()
        return store.fetch_disk(url, sha256(IMAGE), None).sha256

    assert set(ThreadPoolExecutor(8).map(fetch, stores)) == {sha256(IMAGE).digest}
    assert server.downloads["disk"] == 1


def test_a_kernel_is_downloaded_again_only_when_it_has_changed(store, server):
    contents = []
    for version in (b"one", b"one", b"two"):
        with store.open(store.fetch_file(server.put("kernel", version))) as opened:
            contents.append(opened.file.read())

    assert contents == [b"one", b"one", b"two"]
    assert server.downloads["kernel"] == 2


def test_the_cache_drops_what_was_used_least_recently(open_store, server, cached, tmp_path):
    store = open_store(pxe={"image_cache_size": 1})
    urls = {name: server.put(name, name.encode() * 400_000) for name in "abc"}

    for name in "abac":
        store.fetch_file(urls[name])
        # File times are too coarse to order what follows so closely.
        for entry in tmp_path.glob("state/images/*"):
            os.utime(entry, (0, entry.stat().st_mtime - 1))

    assert sorted(content[:1] for content in cached()) == [b"a", b"c"]


def test_an_endless_download_stops_at_the_caches_limit(open_store, server, cached):
    def endless(handler):
        handler.send_response(200)
        handler.end_headers()
        while handler.command == "GET":
            handler.wfile.write(bytes(MIB))

    with pytest.raises(TooLarge, match="image_cache_size"):
        open_store(pxe={"image_cache_size": 3}).fetch_file(server.put("disk", endless))
    assert cached() == []


def test_a_download_that_drips_stops_at_its_deadline(open_store, server, cached):
    store = open_store(DEFAULT={"image_download_timeout": 0.1})

    with pytest.raises(Unavailable, match="image_download_timeout"):
        store.fetch_file(server.put("disk", lambda handler: handler.drip()))
    assert cached() == []


@pytest.mark.parametrize("status", [403, 405, 501])
def test_a_server_need_not_answer_head(store, server, cached, status):
    def only_get(handler):
        handler.answer(200 if handler.command == "GET" else status, b"kernel")

    store.fetch_file(server.put("kernel", only_get))

    assert cached() == [b"kernel"]


def test_what_a_killed_process_left_is_not_served(store, server, tmp_path):
    ref = store.fetch_file(server.put("kernel", b"whole"))
    [entry] = tmp_path.glob("state/images/*")
    (entry / "facts.json").unlink()
    (entry / "data").write_bytes(b"wh")

    with store.open(ref) as opened:
        assert opened.file.read() == b"whole"


def test_memory_does_not_grow_with_the_image(store, server):
    content = bytes(48 * MIB)
    url, checksum = server.put("disk", content), sha256(content)

    tracemalloc.start()
    store.fetch_disk(url, checksum, None)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak < 16 * MIB


def test_md5_can_be_forbidden(open_store, server):
    store = open_store(agent={"allow_md5_checksum": False})

    for value in ("a" * 32, server.put("MD5SUMS", b"a" * 32 + b"  disk\n")):
        with pytest.raises(Invalid, match="allow_md5_checksum"):
            store.checksum(value, None, server.url("disk"))
