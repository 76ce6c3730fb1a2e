from baremetal_ha.model.errors import BmcError


class NoAnswer(BmcError):
    """The BMC may or may not have got the request."""


class NotSent(NoAnswer):
    """The BMC certainly did not get it."""


class Unwell(BmcError):
    """A read got a server error, as from a BMC that is starting."""


class CredentialsRefused(BmcError):
    pass


class PowerOnRefused(BmcError):
    """The machine stays off. Some BMCs refuse like this for a minute after a power-off."""
