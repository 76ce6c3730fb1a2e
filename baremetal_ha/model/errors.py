"""Errors whose message is meant for the user. The API maps each type to a status code."""

import logging
import traceback

LOG = logging.getLogger(__name__)


class Error(Exception):
    """Names the object, the cause and the way out, and holds no secret."""


class Invalid(Error):
    """The request is malformed, or makes no sense in the object's state."""


class Unsupported(Invalid):
    """The node's hardware or driver cannot do this."""


class Unauthenticated(Error):
    pass


class Forbidden(Error):
    pass


class NotFound(Error):
    pass


class NotAcceptable(Error):
    """The request needs another microversion."""


class Conflict(Error):
    pass


class NodeLocked(Conflict):
    """An operation has the node reserved. Trying again later can succeed."""


class NodeHeld(Conflict):
    """A recovery holds the node off."""


class TooLarge(Error):
    pass


class NotBuilt(Error):
    """Upstream offers this and baremetal-ha does not."""


class Unavailable(Error):
    """A service that the request needs is down or full."""


class BmcError(Unavailable):
    """A BMC did not answer, or refused."""


class ConfigurationError(Error):
    """The service cannot start as it is configured."""


class OwnershipLost(Exception):
    """The lease ran out or another member took the work over: stop, and write nothing."""


def own_bug(error: BaseException) -> str | None:
    """If our own code raised this TypeError or AttributeError, log it, and say so for the user.

    One that a library raises while it parses an answer is the fault of whoever answered.
    """
    if not isinstance(error, TypeError | AttributeError):
        return None
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    if not str(frame.f_globals.get("__package__")).startswith("baremetal_ha."):
        return None
    LOG.error("This is a bug in baremetal-ha. Please report it.", exc_info=error)
    return f"a bug in baremetal-ha raised {type(error).__name__}, and its log has the traceback"
