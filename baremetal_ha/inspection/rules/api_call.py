"""The one action that reaches outside: a GET that tells another system about the node."""

from typing import Any, Final

import requests
from requests.adapters import HTTPAdapter, Retry

from baremetal_ha.images.sources import tls_verification
from baremetal_ha.inspection.findings import Findings, InspectionFailed
from baremetal_ha.outbound.sessions import protect

_MOST: Final = {"timeout": 60, "retries": 10, "backoff_factor": 10}
LONGEST_PAUSE: Final = 10


def amount(name: str, value: Any) -> float:
    least = 0.001 if name == "timeout" else 0
    try:
        if least <= float(value) <= _MOST[name]:
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InspectionFailed(f"{name} is not a number from {least} to {_MOST[name]}.")


def api_call(
    findings: Findings,
    url: Any,
    headers: Any = None,
    proxies: Any = None,
    timeout: Any = 5,
    retries: Any = 3,
    backoff_factor: Any = 0.3,
) -> None:
    retry = Retry(
        total=int(amount("retries", retries)),
        backoff_factor=amount("backoff_factor", backoff_factor),
        backoff_max=LONGEST_PAUSE,
        status_forcelist=(429, 500, 502, 503, 504),
        respect_retry_after_header=False,
        raise_on_status=False,
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        patience, tries = amount("timeout", timeout), int(amount("retries", retries)) + 1
        pauses = sum(min(retry.backoff_factor * 2**n, LONGEST_PAUSE) for n in range(1, tries - 1))
        protect(session, most=2**20, seconds=tries * patience + pauses)
        try:
            # The headers may hold a token, which a redirect would take to another host.
            answer = session.get(
                str(url),
                headers={name: str(value) for name, value in (headers or {}).items()},
                proxies=proxies,
                timeout=patience,
                verify=tls_verification(findings.conf.webserver_verify_ca),
                allow_redirects=False,
                stream=True,
            )
        except (OSError, ValueError, AttributeError, TypeError) as error:
            # The message would quote the URL.
            raise InspectionFailed(f"the request failed with {type(error).__name__}.") from None
        answer.close()
    if answer.status_code >= 300:
        raise InspectionFailed(f"the server answered {answer.status_code}.")
