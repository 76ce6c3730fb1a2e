"""Asks Nova for a host's servers, with all that is needed to plan their moves, at once."""

from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

from baremetal_ha.cloud.compute import Compute
from baremetal_ha.model import request_ids
from baremetal_ha.model.record import Clock


class Listing:
    def __init__(self, nova: Compute, host: str, clock: Clock, nova_time: datetime | None) -> None:
        self.arrived_at: datetime | None = None
        self.nova_time = nova_time
        pool = ThreadPoolExecutor(3, initializer=request_ids.heir())
        self.servers = pool.submit(nova.servers_on, host)
        self.servers.add_done_callback(lambda _: setattr(self, "arrived_at", clock.now()))
        self.groups = pool.submit(nova.server_groups)
        self.live_migrations = pool.submit(nova.live_migrations, host)
        pool.shutdown(wait=False)
