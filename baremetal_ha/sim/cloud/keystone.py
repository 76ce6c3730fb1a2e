"""Keystone v3: password logins, token validation and a catalog."""

import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import NAMESPACE_OID, uuid5

from baremetal_ha.model.json import JsonObject
from baremetal_ha.sim.cloud.web import Refusal, Reply, Request, Route, dispatch

PREFIX = "/identity"
DOMAIN = {"id": "default", "name": "Default"}
ROLE_LADDER = ("admin", "manager", "member", "reader")


def id_of(name: str) -> str:
    """The id of the user, project or role with this name."""
    return uuid5(NAMESPACE_OID, name).hex


@dataclass
class User:
    name: str
    password: str
    project: str
    roles: list[str]
    system: bool


@dataclass
class Token:
    user: User
    scope: str | None
    issued_at: datetime
    expires_at: datetime

    @property
    def roles(self) -> list[str]:
        return self.user.roles if self.scope else []


class Keystone:
    def __init__(self, base_url: str, now: Callable[[], datetime]) -> None:
        self.url = f"{base_url}{PREFIX}/v3"
        self.catalog = {"identity": self.url}
        self.token_lifetime = 3600.0
        self.tokens: dict[str, Token] = {}
        self._users: dict[str, User] = {}
        self._now = now
        self._routes: list[Route] = [
            ("GET", "", lambda _: Reply({"versions": {"values": [self._version()]}}, 300)),
            ("GET", "/v3", lambda _: Reply({"version": self._version()})),
            ("POST", "/v3/auth/tokens", self._log_in),
            ("GET", "/v3/auth/tokens", self._validate),
        ]

    def add_user(
        self,
        name: str,
        *,
        project: str = "admin",
        roles: Iterable[str] = ("member",),
        system: bool = False,
        password: str = "secret",
    ) -> dict[str, str]:
        """Return the user's keystoneauth options. `system` also grants the roles system-wide."""
        granted = set(roles)
        for rung, role in enumerate(ROLE_LADDER):
            if role in granted:
                granted.update(ROLE_LADDER[rung:])
        self._users[name] = User(name, password, project, sorted(granted), system)
        return {
            "auth_type": "password",
            "auth_url": self.url,
            "username": name,
            "password": password,
            "project_name": project,
            "user_domain_name": DOMAIN["name"],
            "project_domain_name": DOMAIN["name"],
        }

    def issue(self, user: str, scope: str | None = "project") -> str:
        """A token whose scope is "project", "system" or None."""
        secret, now = secrets.token_urlsafe(24), self._now()
        expiry = now + timedelta(seconds=self.token_lifetime)
        self.tokens[secret] = Token(self._users[user], scope, now, expiry)
        return secret

    def tokens_issued(self, user: str) -> int:
        return sum(token.user.name == user for token in list(self.tokens.values()))

    def expire_tokens(self) -> None:
        """End every token now, whatever its holder was told."""
        for token in list(self.tokens.values()):
            token.expires_at = self._now()

    def lives(self, token: Token) -> bool:
        return token.expires_at > self._now()

    def caller(self, request: Request) -> Token:
        return self._live(request.headers.get("x-auth-token", ""), refuse_with=401)

    def answer(self, request: Request) -> Reply:
        return dispatch(self._routes, request, PREFIX)

    def _live(self, secret: str, refuse_with: int) -> Token:
        token = self.tokens.get(secret)
        if token is None or not self.lives(token):
            raise Refusal(refuse_with, "The token is missing, unknown or expired.")
        return token

    def _version(self) -> JsonObject:
        return {"id": "v3.14", "status": "stable", "links": [{"rel": "self", "href": self.url}]}

    def _log_in(self, request: Request) -> Reply:
        user = self._identify(request.body["auth"]["identity"])
        wanted = request.body["auth"].get("scope") or {}
        scope = next((kind for kind in ("project", "system") if kind in wanted), None)
        if scope == "system" and not user.system:
            raise Refusal(401, f"User {user.name} has no role on the system.")
        if scope == "project" and not _names(wanted["project"], user.project):
            raise Refusal(401, f"User {user.name} has no role on that project.")
        secret = self.issue(user.name, scope)
        return Reply(self._describe(self.tokens[secret]), 201, {"X-Subject-Token": secret})

    def _identify(self, identity: JsonObject) -> User:
        if "token" in identity:
            return self._live(identity["token"]["id"], refuse_with=401).user
        claim = identity["password"]["user"]
        for user in self._users.values():
            if _names(claim, user.name) and claim["password"] == user.password:
                return user
        raise Refusal(401, "The user name or password is wrong.")

    def _validate(self, request: Request) -> Reply:
        self.caller(request)
        secret = request.headers.get("x-subject-token", "")
        token = self._live(secret, refuse_with=404)
        return Reply(self._describe(token), headers={"X-Subject-Token": secret})

    def _describe(self, token: Token) -> JsonObject:
        def named(name: str) -> JsonObject:
            return {"id": id_of(name), "name": name, "domain": DOMAIN}

        body: JsonObject = {
            "methods": ["password"],
            "audit_ids": [id_of(str(token.issued_at))],
            "user": named(token.user.name),
            "issued_at": f"{token.issued_at:%Y-%m-%dT%H:%M:%S.%fZ}",
            "expires_at": f"{token.expires_at:%Y-%m-%dT%H:%M:%S.%fZ}",
        }
        if token.scope == "project":
            body.update(project=named(token.user.project), is_domain=False)
        if token.scope == "system":
            body["system"] = {"all": True}
        if token.scope:
            body["roles"] = [{"id": id_of(role), "name": role} for role in token.roles]
            body["catalog"] = [_catalog_entry(*entry) for entry in self.catalog.items()]
        return {"token": body}


def _names(reference: JsonObject, name: str) -> bool:
    return bool(reference.get("name") == name or reference.get("id") == id_of(name))


def _catalog_entry(kind: str, url: str) -> JsonObject:
    region = {"region": "RegionOne", "region_id": "RegionOne"}
    endpoints = [
        {"id": id_of(kind + interface), "interface": interface, "url": url, **region}
        for interface in ("public", "internal")
    ]
    name = {"compute": "nova", "identity": "keystone"}.get(kind, kind)
    return {"id": id_of(kind), "type": kind, "name": name, "endpoints": endpoints}
