"""One Keystone session, and so one token, for all calls to the cloud."""

import math
import threading
import time
from typing import Any, Final

from keystoneauth1 import exceptions, loading
from keystoneauth1.identity.base import BaseIdentityPlugin
from keystoneauth1.plugin import BaseAuthPlugin
from keystoneauth1.session import Session, TCPKeepAliveAdapter
from oslo_config import cfg

from baremetal_ha.cloud.errors import LOGIN_RACE, NoToken
from baremetal_ha.conf import Config
from baremetal_ha.model import request_ids
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.outbound.sessions import protect

CONNECTIONS: Final = 64
MAX_REDIRECTS: Final = 3
_RENEWAL_PAUSE: Final = 30.0


class _Traced(TCPKeepAliveAdapter):
    """OpenStack's services log this header as the global request id."""

    def add_headers(self, request: Any, **options: Any) -> None:
        if request_id := request_ids.current():
            request.headers["X-OpenStack-Request-ID"] = request_id


class _Session(Session):
    def get_auth_headers(self, auth: BaseAuthPlugin | None = None) -> dict[str, str] | None:
        # The library raises Keystone's errors as if they were those of the service called.
        try:
            return super().get_auth_headers(auth)
        except (exceptions.ClientException, LOGIN_RACE) as error:
            raise NoToken(str(error)) from error


class _Loader(loading.session.Session):
    @property
    def plugin_class(self) -> type[Session]:
        return _Session


def load_session(conf: Config, group: str = "nova") -> Session | None:
    """None if the group names no `auth_type`. Nothing is sent until the first call."""
    if group == "nova" and conf.os_privileged_user_name and not conf.nova.auth_type:
        _adopt_masakari_options(conf)
    if section := conf[group].auth_section:
        loading.register_auth_conf_options(conf, section)
    try:
        auth = loading.load_auth_from_conf_options(conf, group)
    except (exceptions.ClientException, cfg.Error) as error:
        raise ConfigurationError(f"[{group}] cannot be used to log in: {error}") from error
    if auth is None:
        return None
    session = _Loader().load_from_conf_options(conf, group, auth=auth, redirect=MAX_REDIRECTS)
    for scheme in ("http://", "https://"):
        session.mount(scheme, _Traced(pool_maxsize=CONNECTIONS))
    protect(session.session, download_seconds=conf.image_download_timeout)
    never_pace(session)
    return session


def never_pace(session: Any) -> None:
    """Even with no rate limit, an adapter sleeps until the wall-clock time at which it was made.

    So once the clock is set back past that time, each call would wait for it to catch up.
    """
    send = session.request
    session.request = lambda *args, **named: send(*args, **named | {"rate_semaphore": None})


class LastingToken:
    """Nova uses our token with Neutron, Cinder and Glance for as long as a move takes."""

    def __init__(self, session: Session, seconds: float) -> None:
        self._session = session
        self._seconds = int(seconds)
        self._renewing = threading.Lock()
        self._renewed_at = -math.inf

    def ensure(self) -> None:
        auth = self._session.auth
        if not isinstance(auth, BaseIdentityPlugin):
            return
        with self._renewing:
            # Where even a new token is too short, one login serves a whole batch of moves.
            rested = time.monotonic() - self._renewed_at > _RENEWAL_PAUSE
            if rested and auth.auth_ref and auth.auth_ref.will_expire_soon(self._seconds):
                try:
                    auth.auth_ref = auth.get_auth_ref(self._session)
                except exceptions.ClientException as error:
                    raise NoToken(str(error)) from error
                self._renewed_at = time.monotonic()


def _adopt_masakari_options(conf: Config) -> None:
    """Make them the defaults of [nova], so that a masakari.conf works as it is."""
    for name in ("os_privileged_user_password", "os_privileged_user_auth_url"):
        if not conf[name]:
            raise ConfigurationError(f"[DEFAULT] os_privileged_user_name needs {name} too.")
    service_type, service_name, interface = conf.nova_catalog_admin_info.split(":")
    project = {
        "project_name": conf.os_privileged_user_tenant,
        "project_domain_name": conf.os_project_domain_name,
    }
    defaults = {
        "auth_type": "password",
        "auth_url": conf.os_privileged_user_auth_url,
        "username": conf.os_privileged_user_name,
        "password": conf.os_privileged_user_password,
        "user_domain_name": conf.os_user_domain_name,
        **({"system_scope": conf.os_system_scope} if conf.os_system_scope else project),
        "region_name": conf.os_region_name,
        "cafile": conf.nova_ca_certificates_file,
        "insecure": conf.nova_api_insecure,
        "service_type": service_type,
        "service_name": service_name or None,
        "valid_interfaces": [interface.removesuffix("URL")],
    }
    conf.register_opts(loading.get_auth_plugin_conf_options("password"), "nova")
    for name, value in defaults.items():
        conf.set_default(name, value, "nova")
