"""A small client of our own APIs, for the commands."""

import re
from collections.abc import Mapping
from typing import Any, Final
from urllib.parse import quote

from keystoneauth1 import exceptions
from keystoneauth1.session import Session

from baremetal_ha.api.bulk.client import BAREMETAL, ApiClient, Refused, complaint_in
from baremetal_ha.model.errors import ConfigurationError, Unavailable
from baremetal_ha.model.json import JsonObject

__all__ = ["BAREMETAL", "INSTANCE_HA", "TIMEOUT", "Client", "Refused", "no_answer", "require_url"]

INSTANCE_HA: Final = "instance-ha 1.3"
TIMEOUT: Final = 120


class Client(ApiClient):
    def __init__(self, session: Session, url: str, version: str = INSTANCE_HA) -> None:
        require_url(url)
        # A catalog may name the version, and even a project.
        self.url = re.sub(r"/v1(/[0-9a-f-]+)?$", "", url.rstrip("/"))
        self._session = session
        self._version = version

    def call(
        self,
        method: str,
        *path: str,
        body: object = None,
        query: Mapping[str, Any] | None = None,
    ) -> JsonObject:
        url = "/".join([self.url, "v1", *(quote(part, safe="") for part in path)])
        try:
            response = self._session.request(
                url,
                method,
                json=body,
                params=query,
                headers={"OpenStack-API-Version": self._version},
                raise_exc=False,
                redirect=False,
                retriable_status_codes=[429],
                status_code_retries=8,
                timeout=self._session.timeout or TIMEOUT,
            )
        except exceptions.ConnectionError as error:
            raise Unavailable(f"{no_answer(error, url)} Is the service running?") from error
        except exceptions.ClientException as error:
            raise Unavailable(f"Cannot log in: {error}") from error
        except ValueError as error:
            raise ConfigurationError(f"The address {self.url} is not a valid URL.") from error
        except OSError as error:
            raise ConfigurationError(str(error)) from error  # A certificate's file is missing.
        try:
            answer = dict(response.json()) if response.content else {}
            if response.status_code >= 300:
                raise Refused(complaint_in(answer), response.status_code)
        except (ValueError, TypeError, LookupError):
            strange = f"The answer of {url} is not that of {self._version.split()[0]}."
            raise Refused(strange, response.status_code, foreign=True) from None
        return answer


def require_url(url: str) -> None:
    if not url.startswith(("http://", "https://")):
        raise ConfigurationError(f"The address {url} must start with http:// or https://.")


def no_answer(error: BaseException, url: str) -> str:
    """The libraries wrap the cause in three layers, each of which repeats the address."""
    failed = re.search(r"https?://[^/\s]+", f"{error} {url}")
    while cause := error.__cause__ or error.__context__:
        error = cause
    reason = error.strerror if isinstance(error, OSError) and error.strerror else error
    return f"No answer from {failed[0] if failed else url}: {reason}."
