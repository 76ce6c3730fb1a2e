from dataclasses import dataclass


@dataclass(frozen=True)
class Caller:
    """Who makes a request. Policy applies to everybody but a `trusted` caller."""

    trusted: bool = False
    user_id: str | None = None
    user_name: str | None = None
    project_id: str | None = None
    project_name: str | None = None
    project_domain_id: str | None = None
    domain_id: str | None = None
    system_scope: str | None = None
    roles: frozenset[str] = frozenset()
    request_id: str | None = None
