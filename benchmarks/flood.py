"""Floods a service on this machine, from a process and an address of its own.

python -m benchmarks.flood BARE_METAL_PORT INSTANCE_HA_PORT HOST [FLOOD...]

With no FLOOD it sends them all. It logs in with $FLOOD_TOKEN, if that is set. When its input ends,
it prints how often it got each answer.
"""

import http.client
import json
import os
import socket
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from uuid import uuid4

from benchmarks.sockets import allow_many_sockets

SERVICE, SOURCE = "127.0.0.1", ("127.0.0.2", 0)
IDLE = 1500
COUNTLESS = b"[" + b"{}," * 5_500_000 + b"{}]"
LOGIN = {"X-Auth-Token": token} if (token := os.environ.get("FLOOD_TOKEN")) else {}


def crash_report(host):
    payload = {"event": "LIFECYCLE", "vir_domain_event": "STOPPED_FAILED"}
    report = {"type": "VM", "hostname": host, "generated_time": datetime.now(UTC).isoformat()}
    report["payload"] = payload | {"instance_uuid": str(uuid4())}
    return json.dumps({"notification": report})


def keep_asking(answers, port, method, path, headers, body=lambda: None):
    while True:
        connection = http.client.HTTPConnection(SERVICE, port, 60, SOURCE)
        with suppress(OSError, http.client.HTTPException):
            while True:
                connection.request(method, path, body(), headers)
                (response := connection.getresponse()).read()
                untimed = response.status == 429 and not response.getheader("Retry-After")
                answers.append(f"{response.status}{' with no Retry-After' * untimed}")
        connection.close()
        # The service may be down.
        time.sleep(0.01)


def stay_idle(ports):
    allow_many_sockets()
    idle = []
    with suppress(OSError):
        idle.extend(socket.create_connection((SERVICE, port), 60, SOURCE) for port in ports * IDLE)
    for connection in idle[::3]:
        with suppress(OSError):
            connection.sendall(b"GET /v")
    return idle


def main():
    bare_metal, instance_ha, host = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    floods = {
        "reports": (instance_ha, "POST", "/v1/notifications", LOGIN, lambda: crash_report(host)),
        "bodies": (bare_metal, "POST", "/v1/continue_inspection", {}, lambda: COUNTLESS),
        "lists": (bare_metal, "GET", "/v1/nodes/detail", LOGIN),
    }
    chosen = sys.argv[4:] or ["idle", *floods]
    idle = stay_idle([bare_metal, instance_ha]) if "idle" in chosen else []
    answers = ["connected"] * len(idle)
    for flood in [floods[name] for name in chosen if name != "idle"] * 8:
        threading.Thread(target=keep_asking, args=(answers, *flood), daemon=True).start()
    print("Flooding", flush=True)
    sys.stdin.read()
    # Whoever started it may have stopped reading.
    with suppress(BrokenPipeError):
        os.write(1, json.dumps(Counter(list(answers))).encode())


if __name__ == "__main__":
    main()
