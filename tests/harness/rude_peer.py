"""A server on loopback that answers every request in one bad way."""

import socketserver
import threading
import time
import zlib
from contextlib import suppress

_ZEROS = bytes(2**20)


def _drip(send, start):
    send(start)
    while True:
        send(b"0")
        time.sleep(0.02)


def _flood(send, status):
    send(b"HTTP/1.1 %d X\r\nLocation: /again\r\nContent-Length: %d\r\n\r\n" % (status, 2**40))
    while True:
        send(_ZEROS)


def _inflate(send):
    send(b"HTTP/1.1 500 X\r\nContent-Encoding: deflate\r\n\r\n")
    packer = zlib.compressobj(1)
    while True:
        send(packer.compress(_ZEROS))


SLOW = {
    "drips a header": lambda send: _drip(send, b"HTTP/1.1 200 OK\r\nX-Slow: "),
    "drips a body": lambda send: _drip(send, b"HTTP/1.1 500 X\r\n\r\n"),
    "drips a chunk's size": lambda send: _drip(
        send, b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    ),
}
ENDLESS = {
    "redirects with a body": lambda send: _flood(send, 302),
    "fails with a body": lambda send: _flood(send, 500),
    "inflates": _inflate,
}


class RudePeer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, manner):
        super().__init__(("127.0.0.1", 0), None)
        self._answer = (SLOW | ENDLESS)[manner]
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.asked = 0
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def finish_request(self, request, client_address):
        with suppress(OSError):
            request.recv(2**16)
            self.asked += 1
            self._answer(request.sendall)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
