"""The HTTP server, with clients that are idle, slow, odd or many."""

import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import requests
import webob
from hypothesis import given
from hypothesis import strategies as st

from baremetal_ha.api.httpd import connections
from baremetal_ha.api.httpd.parser import Parser
from tests.harness.waiting import eventually

POST = b"POST / HTTP/1.1\r\nContent-Length: %d\r\n\r\n"
STALLS = {
    "silent": b"",
    "in the head": b"GET /a",
    "in the body": POST % 9 + b"{",
    "not reading": b"GET /endless HTTP/1.1\r\n\r\n",
}


class Site(ExitStack):
    def start(self, threads=1, clients=100):
        self.called, self.free = [], threading.Event()
        listening = socket.create_server(("127.0.0.1", 0), backlog=1000)
        self.address = listening.getsockname()
        self.url = f"http://127.0.0.1:{self.address[1]}"
        self.server = connections.Server(
            self._app, listening, threads=threads, connections=clients, largest_body=2**20
        )
        self.callback(self.server.stop)
        return self

    def connect(self, data=b""):
        client = self.enter_context(socket.create_connection(self.address, 60))
        client.sendall(data)
        return client

    def _app(self, environ, start_response):
        self.called.append(path := environ["PATH_INFO"])
        if path == "/wait":
            self.free.wait(60)
        if path == "/endless":
            answer = webob.Response(app_iter=iter(lambda: bytes(2**16), None))
        else:
            answer = webob.Response(environ["wsgi.input"].read() or b"empty")
        return answer(environ, start_response)


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(connections, "IDLE_TIMEOUT", 3600)
    with Site() as stack:
        yield stack


def is_dropped(client):
    with suppress(ConnectionError):
        while client.recv(2**20):
            pass
    return True


@pytest.mark.parametrize("stall", STALLS)
def test_a_stalled_client_holds_no_thread(site, stall):
    site.start(threads=1)
    for _ in range(5):
        site.connect(STALLS[stall])
    assert requests.get(site.url, timeout=60).text == "empty"


@pytest.mark.parametrize("stall", STALLS)
def test_stalled_clients_make_room_but_a_request_at_work_stays(site, stall, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE", 0.05)
    at_work = site.start(threads=2, clients=3).connect(b"GET /wait HTTP/1.1\r\n\r\n")
    eventually(lambda: site.called)
    for _ in range(8):
        site.connect(STALLS[stall])
    assert requests.get(site.url, timeout=60).ok
    site.free.set()
    assert at_work.recv(12) == b"HTTP/1.1 200"


def test_a_client_that_stays_silent_is_dropped_in_the_end(site, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_TIMEOUT", 0.1)
    assert site.start().connect(b"GET /").recv(1) == b""


def test_large_bodies_share_their_memory_and_small_ones_pass(site, monkeypatch):
    monkeypatch.setattr(connections, "BODY_MEMORY", 2**20)
    monkeypatch.setattr(connections, "PATIENCE", 0.05)
    hog = site.start().connect(POST % 2**20 + bytes(2**18))
    eventually(lambda: site.server._reserved)
    assert requests.post(site.url, b"small", timeout=60).text == "small"
    assert site.server._reserved == 2**20
    assert len(requests.post(site.url, bytes(2**19), timeout=60).content) == 2**19
    assert is_dropped(hog)


def test_threads_are_added_for_requests_that_are_held_up(site):
    site.start(threads=30)
    with ThreadPoolExecutor(20) as pool:
        answers = pool.map(lambda _: requests.get(f"{site.url}/wait", timeout=90), range(20))
        eventually(lambda: len(site.called) == 20)
        site.free.set()
        assert all(answers)


def test_requests_are_served_when_no_more_threads_can_start(site, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    site.start(threads=30)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    first = site.connect(b"GET /wait HTTP/1.1\r\n\r\n")
    eventually(lambda: site.called)
    second = site.connect(b"GET / HTTP/1.1\r\n\r\n")
    eventually(lambda: site.server._threads._busy == 2)
    site.free.set()
    assert first.recv(12) == second.recv(12) == b"HTTP/1.1 200"


def test_a_stop_lets_work_finish_and_waits_for_no_stalled_client(site):
    stalled = site.start().connect(STALLS["in the body"])
    at_work = site.connect(b"GET /wait HTTP/1.1\r\n\r\n")
    eventually(lambda: site.called)
    (stop := threading.Thread(target=site.server.stop)).start()
    eventually(site.server._stopping.is_set)
    site.free.set()
    stop.join()
    assert at_work.recv(12) == b"HTTP/1.1 200"
    assert is_dropped(stalled)


@pytest.mark.parametrize(
    ("request_", "statuses", "ending"),
    [
        (b"GET / HTTP/1.0\r\n\r\n", [200], b"empty"),
        (POST % 1 + b"a" + POST % 1 + b"b", [200, 200], b"b"),
        (POST % 1 + b"a" + b"nonsense\r\n", [200, 400], b"Request"),
        (b"GET / HTTP/1.1\r\n\r\n" * 40, [200] * 32, b"empty"),
        (b"HEAD / HTTP/1.1\r\n\r\n", [200], b"\r\n\r\n"),
        (b"CONNECT / HTTP/1.1\r\n\r\n", [400], b"Request"),
        (b"GET / HTTP/1.1\r\nA: " + b"a" * 70_000 + b"\r\n\r\n", [431], b"Large"),
        (POST[:-2] % 1 + b"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n", [400], b"Request"),
        (POST[:-2] % 2 + b"Connection: Upgrade\r\nUpgrade: h2c\r\n\r\nhi", [200], b"hi"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_odd_clients_get_their_answers(site, request_, statuses, ending):
    client = site.start().connect(request_)
    client.shutdown(socket.SHUT_WR)
    answer = client.makefile("rb").read()
    assert [int(each) for each in re.findall(rb"HTTP/1.1 (\d+)", answer)] == statuses
    assert answer.endswith(ending)
    assert b"\r\nContent-Length: " in answer  # in the letter case that GRUB looks for


def test_a_client_that_asks_first_is_told_to_go_on(site):
    client = site.start().connect(POST[:-2] % 2 + b"Expect: 100-continue\r\n\r\n")
    assert client.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(b"hi")
    assert client.recv(12) == b"HTTP/1.1 200"


@given(st.lists(st.binary(min_size=1, max_size=9), max_size=4), st.integers(1, 40))
def test_requests_are_the_same_however_the_network_cuts_them(chunks, cut):
    body = b"".join(chunks)
    framed = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
    head = (
        b"PUT /a%20b%2Fc?d=%20 HTTP/1.1\r\nX_A: 0\r\nX-A: 1\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    data = head + framed + b"0\r\nX-A: trailer\r\n\r\n" + POST % len(body) + body
    parser = Parser({}, 100)
    for start in range(0, len(data), cut):
        parser.feed(data[start : start + cut])

    first, second = (request.environ for request in parser.requests)
    assert first["wsgi.input"].read() == second["wsgi.input"].read() == body
    assert (first["PATH_INFO"], first["QUERY_STRING"]) == ("/a b%2Fc", "d=%20")
    assert first["HTTP_X_A"] == "1"
