"""[monitoring] port: for processes that serve no API, and for scrapers that have no token."""

import logging
from collections.abc import Sequence

from baremetal_ha.api.admission import Api
from baremetal_ha.api.app import application
from baremetal_ha.api.auth import NoAuth
from baremetal_ha.api.browsers import for_own_pages_only
from baremetal_ha.api.dialects import BareMetal
from baremetal_ha.api.monitoring.health import HealthController
from baremetal_ha.api.monitoring.metrics import MetricsController
from baremetal_ha.api.rate_limit import RateLimit
from baremetal_ha.api.server import Listener
from baremetal_ha.cluster.meters import Meters
from baremetal_ha.cluster.right_of_way import RightOfWay
from baremetal_ha.cluster.runtime import Runtime
from baremetal_ha.policy.enforcer import Policy

LOG = logging.getLogger(__name__)


class _Root(HealthController):
    metrics: MetricsController


class MonitoringPort(Listener):
    # Or a healthy process would answer the probes of a hung one.
    may_share = False

    def __init__(self, runtime: Runtime, services: Sequence[object]) -> None:
        conf = runtime.conf
        memberships = [each.membership for each in services if hasattr(each, "membership")]
        root = _Root(runtime, memberships)
        root.metrics = MetricsController(runtime)
        # Meters of its own keep the probes out of the API's figures.
        api = Api(
            BareMetal(), root, NoAuth(), conf, Policy(conf), Meters(), RateLimit(conf), RightOfWay()
        )
        served = for_own_pages_only(application(api), api.dialect, conf)
        super().__init__(served, conf.monitoring.host_ip, conf.monitoring.port, conf)

    def start(self) -> None:
        super().start()
        LOG.info("Monitoring: %s", self.url)
