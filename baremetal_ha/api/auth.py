"""Finds out who is calling."""

import base64
import hashlib
import hmac
import logging
import secrets
import threading
from pathlib import Path
from typing import Final, Protocol

import bcrypt
import webob
from keystoneauth1.exceptions import ClientException
from oslo_config import cfg

from baremetal_ha.api import users
from baremetal_ha.cloud.errors import LOGIN_RACE
from baremetal_ha.cloud.session import never_pace
from baremetal_ha.model.caller import Caller
from baremetal_ha.model.errors import ConfigurationError, Forbidden, Unauthenticated, Unavailable
from baremetal_ha.outbound.sessions import protect

LOG = logging.getLogger(__name__)

KEYSTONE_TIMEOUT: Final = 10
MOST_WAITING_LOGINS: Final = 64
_READER: Final = frozenset({"reader", "instance_ha_reader"})
_IMPLIED: Final = {
    "reader": _READER,
    "member": _READER | {"member"},
    "admin": _READER | {"member", "manager", "admin"},
}


class Challenge(Unauthenticated):
    def __init__(self, message: str, challenge: str) -> None:
        super().__init__(message)
        self.challenge = challenge


class Authenticator(Protocol):
    def identify(self, request: webob.Request) -> Caller: ...


def authenticator(conf: cfg.ConfigOpts, service_type: str) -> Authenticator:
    if conf.auth_strategy == "keystone":
        return Keystone(conf, service_type)
    if conf.auth_strategy == "http_basic":
        groups = conf.http_basic_auth_group_file
        return HttpBasic(Path(conf.http_basic_auth_user_file), Path(groups) if groups else None)
    return NoAuth()


class NoAuth:
    def identify(self, request: webob.Request) -> Caller:
        return Caller(trusted=True)


class Keystone:
    def __init__(self, conf: cfg.ConfigOpts, service_type: str) -> None:
        # Imported late, because it is slow to load and most small sites never use it.
        from keystonemiddleware import auth_token

        settings = {"oslo_config_config": conf, "delay_auth_decision": "false"}
        # An application credential's access rules name one API, and the option cannot name both.
        settings["service_type"] = service_type
        # Not list_opts(): its copy of a deprecated option differs from the middleware's once read.
        for group, options in auth_token.AUTH_TOKEN_OPTS:
            conf.register_opts(options, group=group)
        if conf.keystone_authtoken.http_connect_timeout is None:
            settings["http_connect_timeout"] = str(KEYSTONE_TIMEOUT)
        # Each try may last as long as that, while the caller waits.
        conf.set_default("http_request_max_retries", 1, "keystone_authtoken")
        if not (conf.keystone_authtoken.auth_type or conf.keystone_authtoken.auth_section):
            raise ConfigurationError(
                "auth_strategy = keystone needs a service account in [keystone_authtoken]: "
                "set auth_type, auth_url and its credentials."
            )
        self._middleware = auth_token.AuthProtocol(webob.Response(status=204), settings)
        protect(self._middleware._session.session)
        never_pace(self._middleware._session)

    def identify(self, request: webob.Request) -> Caller:
        probe = request.copy_get()
        probe.method = request.method  # which access rules are about
        try:
            verdict = probe.get_response(self._middleware)
        except (ClientException, LOGIN_RACE) as error:
            # The middleware lets a timeout or a TLS error through.
            LOG.warning("Keystone cannot check a token: %r", error)
            verdict = webob.Response(status=503)
        if verdict.status_code == 401:
            raise Challenge(
                "The request needs a valid Keystone token in X-Auth-Token.",
                verdict.headers.get("WWW-Authenticate", "Keystone"),
            )
        if verdict.status_code != 204:
            raise Unavailable("Keystone cannot check the token just now. Try again.")
        token = probe.environ["keystone.token_auth"].user
        return Caller(
            user_id=token.user_id,
            user_name=token.username,
            project_id=token.project_id,
            project_name=token.project_name,
            project_domain_id=token.project_domain_id,
            domain_id=token.domain_id,
            system_scope="all" if token.system_scoped else None,
            roles=frozenset(token.role_names),
        )


class HttpBasic:
    """Without a file of roles, every listed user may do everything. Edits count at once."""

    def __init__(self, path: Path, groups: Path | None) -> None:
        self._path, self._groups = path, groups
        self._key = secrets.token_bytes(32)
        self._proved: dict[bytes, bytes] = {}  # bcrypt is slow by design, and clients poll
        # One hash at a time, so that guesses cannot take every core, or every thread.
        self._hashing, self._queue = threading.Lock(), threading.Semaphore(MOST_WAITING_LOGINS)
        self._read()

    def identify(self, request: webob.Request) -> Caller:
        user, password = _basic_credentials(request)
        try:
            hashes, roles = self._read()
        except ConfigurationError as error:
            LOG.error("%s", error)
            raise Unavailable("The service cannot read its list of users. See its log.") from None
        # An unknown user costs as much time as a known one.
        hashed = hashes.get(user) or next(iter(hashes.values()), None)
        if not (hashed and self._matches(password, hashed) and user in hashes):
            raise _basic_challenge("The user name or the password is wrong.")
        if roles is None:
            return Caller(trusted=True, user_id=user, user_name=user)
        return _with_role(user, roles.get(user))

    def _matches(self, password: bytes, hashed: bytes) -> bool:
        proof = hmac.digest(self._key, password, hashlib.sha256)

        def is_proved() -> bool:
            return hmac.compare_digest(self._proved.get(hashed, b""), proof)

        if is_proved():
            return True
        if not self._queue.acquire(blocking=False):
            raise Unavailable("Too many passwords are waiting to be checked. Try again.")
        try:
            with self._hashing:
                if is_proved() or bcrypt.checkpw(password[: users.BCRYPT_MAX_BYTES], hashed):
                    self._proved[hashed] = proof
                    return True
                return False
        finally:
            self._queue.release()

    def _read(self) -> tuple[dict[str, bytes], dict[str, str] | None]:
        text = users.read_text(self._path, "http_basic_auth_user_file")
        hashes = users.parse_hashes(text, self._path)
        if self._groups is None:
            return hashes, None
        text = users.read_text(self._groups, "http_basic_auth_group_file")
        return hashes, users.parse_roles(text, self._groups)


def _with_role(user: str, role: str | None) -> Caller:
    if role is None:
        raise Forbidden("This user has no role. An admin gives one with `baremetal-ha user set`.")
    return Caller(user_id=user, user_name=user, system_scope="all", roles=_IMPLIED[role])


def _basic_credentials(request: webob.Request) -> tuple[str, bytes]:
    scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
    try:
        user, password = base64.b64decode(token).split(b":", 1)
        if scheme.lower() == "basic":
            return user.decode(), password
    except ValueError:
        pass
    raise _basic_challenge("The request needs HTTP Basic credentials.")


def _basic_challenge(message: str) -> Challenge:
    return Challenge(message, 'Basic realm="baremetal-ha"')
