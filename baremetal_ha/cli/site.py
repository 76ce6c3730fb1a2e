"""Logs a command in, and finds the two APIs."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Final
from urllib.parse import quote

from keystoneauth1 import exceptions
from keystoneauth1.session import Session

from baremetal_ha.cli import installation
from baremetal_ha.cli.client import BAREMETAL, TIMEOUT, Client, no_answer, require_url
from baremetal_ha.model.audit import REASON_HEADER
from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.outbound.sessions import protect

LOCAL_URL: Final = "http://127.0.0.1:15868"
LOCAL_BAREMETAL_URL: Final = "http://127.0.0.1:6385"
_CREDENTIALS: Final = ("OS_CLOUD", "OS_AUTH_URL", "OS_AUTH_TYPE")
_SERVICES: Final = {"instance-ha": (15868, "--url"), "baremetal": (6385, "--baremetal-url")}


class Site:
    """Both APIs, with the credentials of clouds.yaml or OS_*; with neither, the local service.

    That is the one which `setup` has installed, or else one that has no configuration.
    """

    def __init__(self, cloud: str | None, url: str | None, baremetal_url: str | None) -> None:
        self._given = {"instance-ha": url, "baremetal": baremetal_url}
        for given in filter(None, self._given.values()):
            require_url(given)
        self._region: Any = None
        self._session = Session()
        chosen = cloud or any(map(os.environ.get, _CREDENTIALS))
        # The admin's password goes to no address but the one that stands beside it.
        installed = not (chosen or url or baremetal_url) and installation.has_login()
        if chosen or installed:
            # Its warnings would repeat our message, at length.
            logging.getLogger("keystoneauth").setLevel(logging.ERROR)
            with _logging_in():
                # Imported late, because it takes most of a second.
                from openstack.config import OpenStackConfig

                if installed:
                    files = [str(installation.CLOUDS)]
                    clouds = OpenStackConfig(config_files=files, load_envvars=False)
                    self._region = clouds.get_one(installation.NAME)
                else:
                    self._region = OpenStackConfig().get_one(cloud)
                self._session = self._region.get_session()
                self._session.timeout = self._session.timeout or TIMEOUT
        protect(self._session.session, most=2**30)

    def give_reason(self, reason: str) -> None:
        """The audit keeps it with whatever the following requests change."""
        self._session.additional_headers[REASON_HEADER] = quote(reason, errors="replace")

    @cached_property
    def instance_ha(self) -> Client:
        return Client(self._session, self._url("instance-ha", "baremetal", LOCAL_URL))

    @cached_property
    def baremetal(self) -> Client:
        url = self._url("baremetal", "instance-ha", LOCAL_BAREMETAL_URL)
        return Client(self._session, url, BAREMETAL)

    def _url(self, service: str, other: str, local: str) -> str:
        if given := self._given[service]:
            return given
        (port, flag), (other_port, _) = _SERVICES[service], _SERVICES[other]
        # OS_ENDPOINT, or the other API's flag, names the host of both if it has the usual port.
        usual = re.compile(rf":{other_port}(/v1.*|/?)$")
        beside = self._given[other] or ""
        if usual.search(beside):
            return usual.sub(f":{port}", beside)
        if listed := self._listed(service, flag):
            return usual.sub(f":{port}", listed)
        if beside:
            raise ConfigurationError(f"The address of the {service} API is unknown. Give {flag}.")
        return local

    def _listed(self, service: str, flag: str) -> str | None:
        if (region := self._region) is None:
            return None
        with _logging_in():
            try:
                url: str | None = region.get_endpoint(service) or self._session.get_endpoint(
                    service_type=service,
                    interface=region.get_interface(service),
                    region_name=region.get_region_name(service),
                )
            except exceptions.EndpointNotFound:
                missing = f"The catalog has no {service} endpoint. Give {flag}."
                raise ConfigurationError(missing) from None
        return url


@contextmanager
def _logging_in() -> Iterator[None]:
    import yaml
    from openstack.exceptions import SDKException

    try:
        yield
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f"Line {mark.line + 1} of {mark.name}" if mark else "clouds.yaml"
        raise ConfigurationError(f"{where} is not valid YAML.") from None
    except (AttributeError, TypeError, KeyError):
        raise ConfigurationError("clouds.yaml must map `clouds` to names and settings.") from None
    except (exceptions.ConnectionError, exceptions.DiscoveryFailure) as error:
        raise ConfigurationError(f"Cannot log in. {no_answer(error, 'Keystone')}") from error
    except (SDKException, exceptions.ClientException, OSError, UnicodeError) as error:
        raise ConfigurationError(f"Cannot log in: {error}") from error
