"""Tells the page how to sign in, and trades a password for a Keystone token on its behalf.

The page may talk to its own origin only, and Keystone answers no other site's pages by default.
"""

import logging
import threading
from contextlib import closing
from typing import Final

from keystoneauth1 import exceptions
from keystoneauth1.identity import generic
from keystoneauth1.session import Session

from baremetal_ha.api.auth import KEYSTONE_TIMEOUT
from baremetal_ha.api.call import ApiCall, Response, ok
from baremetal_ha.api.routing import Controller, expose
from baremetal_ha.conf import Config
from baremetal_ha.model.errors import Invalid, NotFound, Unauthenticated, Unavailable
from baremetal_ha.outbound.sessions import protect
from baremetal_ha.policy.enforcer import default_rules
from baremetal_ha.schemas.fields import Field, Object
from baremetal_ha.schemas.types import Text

LOG = logging.getLogger(__name__)

MOST_AT_ONCE: Final = 8
_CLAIM: Final = Object(
    Field("user", Text(min_length=1), required=True),
    Field("password", Text(4096, 1), required=True, hidden=True),
    Field("domain", Text(min_length=1), default="Default"),
    # With none, the token is for the system.
    Field("project", Text(), default=""),
    Field("project_domain", Text(), default=""),
)


class SignInController(Controller):
    def __init__(self, conf: Config) -> None:
        self._conf = conf
        self._rules = [rule.name for rule in default_rules()]
        self._slots = threading.Semaphore(MOST_AT_ONCE)

    @expose("GET", public=True)
    def settings(self, call: ApiCall) -> Response:
        demo = bool(self._conf.dashboard.demo_controls_url)
        return ok({"auth_strategy": self._conf.auth_strategy or "noauth", "demo": demo})

    @expose("GET")
    def user(self, call: ApiCall) -> Response:
        caller = call.caller
        # Those that hold whatever the record. The page hides the buttons that need another.
        rules = [name for name in self._rules if call.policy.allows(caller, name)]
        return ok({"name": caller.user_name, "project": caller.project_name, "rules": rules})

    @expose("POST", public=True)
    def token(self, call: ApiCall) -> Response:
        if self._conf.auth_strategy != "keystone":
            raise NotFound("This service does not use Keystone.")
        claim = _CLAIM.parse(call.body, call.version)
        if not self._slots.acquire(blocking=False):
            raise Unavailable(f"{MOST_AT_ONCE} others are signing in. Try again.")
        try:
            response = ok({"token": self._log_in(**claim)})
        finally:
            self._slots.release()
        response.headers["Cache-Control"] = "no-store"
        return response

    def _log_in(
        self, user: str, password: str, domain: str, project: str, project_domain: str
    ) -> str | None:
        plugin = generic.Password(
            auth_url=self._keystone_url(),
            username=user,
            password=password,
            user_domain_name=domain,
            project_name=project or None,
            project_domain_name=(project_domain or domain) if project else None,
            system_scope=None if project else "all",
        )
        options = self._conf.keystone_authtoken
        session = Session(
            verify=not options.insecure and (options.cafile or True),
            cert=options.certfile and (options.certfile, options.keyfile),
            timeout=options.http_connect_timeout or KEYSTONE_TIMEOUT,
        )
        try:
            with closing(protect(session.session)):
                return plugin.get_token(session)
        except exceptions.Unauthorized:
            scope = "that project" if project else "the system. With a project's role, name it"
            raise Unauthenticated(
                f"Keystone refuses: the name or password is wrong, or the user has no role on "
                f"{scope}."
            ) from None
        except exceptions.MissingAuthMethods:
            raise Invalid("Keystone wants a second factor. Sign in with a token.") from None
        except exceptions.ClientException as error:
            # Its text names internal addresses, and the caller is still a stranger.
            LOG.warning("Cannot sign %a in to the dashboard: %s", user, error)
            raise Unavailable("Keystone cannot be used now. The service's log says why.") from None

    def _keystone_url(self) -> str:
        options = self._conf.keystone_authtoken
        account = self._conf[options.auth_section] if options.auth_section else options
        url: str | None = getattr(account, "auth_url", None) or options.www_authenticate_uri
        if not url:
            raise Unavailable("[keystone_authtoken] has no auth_url. Sign in with a token.")
        return url
