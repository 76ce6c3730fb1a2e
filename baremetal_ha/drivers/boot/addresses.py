"""Where nodes and BMCs find this service."""

from urllib.parse import urlsplit

from oslo_utils import netutils

from baremetal_ha.conf import Config
from baremetal_ha.model.errors import Invalid


def api_url(conf: Config) -> str:
    if configured := conf.deploy.external_callback_url or conf.api.public_endpoint:
        return str(configured).rstrip("/").removesuffix("/v1")
    if conf.api.host_ip in ("0.0.0.0", "::"):
        raise Invalid(
            "The API listens on every address, so nodes cannot be told which one to call. "
            "Set [api] public_endpoint or [deploy] external_callback_url."
        )
    scheme = "https" if conf.api.enable_ssl_api else "http"
    return f"{scheme}://{netutils.escape_ipv6(conf.api.host_ip)}:{conf.api.port}"


def files_url(conf: Config, *, for_bmc: bool = False) -> str:
    configured = (for_bmc and conf.deploy.external_http_url) or conf.deploy.http_url
    if not configured and conf.deploy.http_port is not None:
        host = netutils.escape_ipv6(urlsplit(api_url(conf)).hostname or "")
        return f"http://{host}:{conf.deploy.http_port}/boot"
    return str(configured or f"{api_url(conf)}/boot").rstrip("/")
