"""One API inside a process that another server runs."""

import logging
import os
import threading
from collections.abc import Iterable
from typing import Final
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from baremetal_ha.api.service import applications, build_apis
from baremetal_ha.cli import process, wiring
from baremetal_ha.cluster.disks import DiskWatch
from baremetal_ha.cluster.encryption import EncryptionWatch
from baremetal_ha.conf import unknown_options
from baremetal_ha.model.errors import ConfigurationError

LOG = logging.getLogger(__name__)

FILES_VARIABLE: Final = "BAREMETAL_HA_CONFIG_FILES"
DEFAULT_FILE: Final = "/etc/baremetal-ha/baremetal-ha.conf"


class HostedApi:
    def __init__(self, service_type: str) -> None:
        """Whatever is wrong with the configuration stops the server's start, not a request."""
        files = (os.environ.get(FILES_VARIABLE) or DEFAULT_FILE).split(os.pathsep)
        self._runtime = process.prepare_member(files)
        if self._runtime.conf.auth_strategy is None:
            raise ConfigurationError(
                "Under a WSGI server, [DEFAULT] auth_strategy must be set: choose keystone, "
                "http_basic, or noauth to let anybody who can connect do anything."
            )
        self._service_type = service_type
        applications(*build_apis(self._runtime))
        EncryptionWatch(self._runtime, "api").join()
        self._by_process: dict[int, WSGIApplication] = {}
        self._lock = threading.Lock()
        for option in unknown_options(self._runtime.conf):
            LOG.warning("Ignoring %s, which is not an option of baremetal-ha", option)
        self._runtime.db.close()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # WSGI lets a server leave these out when they are empty.
        for name in ("PATH_INFO", "REMOTE_ADDR", "SCRIPT_NAME"):
            environ.setdefault(name, "")
        return self._application()(environ, start_response)

    def _application(self) -> WSGIApplication:
        """A server may fork after loading us, and neither threads nor connections survive that."""
        with self._lock:
            if os.getpid() not in self._by_process:
                runtime = wiring.build_runtime(self._runtime.conf)
                keys = EncryptionWatch(runtime, "api")
                # Until its own first look, it goes by what the server's start saw.
                runtime.db.keyring.follow(self._runtime.db.keyring.choice)
                keys.start()
                DiskWatch(runtime).start()
                self._by_process[os.getpid()] = applications(*build_apis(runtime))[
                    self._service_type
                ]
            return self._by_process[os.getpid()]
