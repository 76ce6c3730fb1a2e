from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from keystoneauth1 import exceptions as keystone
from novaclient import exceptions as nova

from baremetal_ha.model.errors import Unavailable, own_bug

_NOT_NOW: Final = frozenset({401, 408, 429})
# What keystoneauth raises when another thread drops the expired token that it has just read.
LOGIN_RACE: Final = AssertionError


class CloudError(Unavailable):
    pass


class CloudUnavailable(CloudError):
    """No usable answer came. A write may have taken effect all the same."""


class CloudBusy(CloudUnavailable):
    """The request was turned away unread, and can be sent again."""


class CloudFault(CloudUnavailable):
    """HTTP 500, which may lie with this one request."""


class CloudRefused(CloudError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class NoToken(keystone.ClientException):
    """The login failed, so the request itself was never carried out."""


@contextmanager
def translated(service: str, purpose: str) -> Iterator[None]:
    """Turn the errors of the client libraries into ours."""
    try:
        yield
    except nova.ClientException as error:
        raise _for_status(service, purpose, error.code, error.message) from error
    except NoToken as error:
        raise CloudBusy(f"Keystone gave no token to {purpose}: {error}") from error
    except keystone.HttpError as error:
        raise _for_status(service, purpose, error.http_status, error.message) from error
    except (keystone.ClientException, LOGIN_RACE) as error:
        raise CloudUnavailable(f"Cannot reach {service} to {purpose}: {error}") from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        # Either way a write may have taken effect, so callers treat both alike.
        cause = own_bug(error) or f"the answer is not that of {service} ({error!r})"
        raise CloudUnavailable(f"Cannot {purpose}: {cause}.") from error


def _for_status(service: str, purpose: str, status: int, text: str) -> CloudError:
    code = f" (HTTP {status})"
    message = f"{service} did not {purpose}: {str(text).removesuffix(code)}{code}"
    if status in _NOT_NOW or status == 503:
        return CloudBusy(message)
    if status == 500:
        return CloudFault(message)
    return CloudUnavailable(message) if status > 500 else CloudRefused(message, status)
