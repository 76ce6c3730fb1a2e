"""Floods a service on this machine until it is ended, from a process and an address of its own.

python -m benchmarks.flood BARE_METAL_PORT INSTANCE_HA_PORT HOST
"""

import http.client
import json
import resource
import socket
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

SERVICE, SOURCE = "127.0.0.1", ("127.0.0.2", 0)
IDLE = 1500
COUNTLESS = b"[" + b"{}," * 5_500_000 + b"{}]"


def crash_report(host):
    payload = {"event": "LIFECYCLE", "vir_domain_event": "STOPPED_FAILED"}
    report = {"type": "VM", "hostname": host, "generated_time": datetime.now(UTC).isoformat()}
    report["payload"] = payload | {"instance_uuid": str(uuid4())}
    return json.dumps({"notification": report})


def keep_asking(port, method, path, body=lambda: None):
    while True:
        connection = http.client.HTTPConnection(SERVICE, port, 60, SOURCE)
        with suppress(OSError, http.client.HTTPException):
            while True:
                connection.request(method, path, body())
                connection.getresponse().read()


def main():
    bare_metal, instance_ha, host = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    ports = [bare_metal, instance_ha] * IDLE
    idle = [socket.create_connection((SERVICE, port), 60, SOURCE) for port in ports]
    for connection in idle[::3]:
        connection.sendall(b"GET /v")
    floods = [
        (instance_ha, "POST", "/v1/notifications", lambda: crash_report(host)),
        (bare_metal, "POST", "/v1/continue_inspection", lambda: COUNTLESS),
        (bare_metal, "GET", "/v1/nodes/detail"),
    ]
    for flood in floods * 8:
        threading.Thread(target=keep_asking, args=flood, daemon=True).start()
    print("Flooding", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
