"""Checks of how users reach the APIs: the certificate, and HTTP Basic users' roles."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Final

from cryptography import x509

from baremetal_ha.api import users
from baremetal_ha.api.server import is_loopback
from baremetal_ha.cli.doctor.examination import Examination, Finding, Result, Skip
from baremetal_ha.conf import Config
from baremetal_ha.model.explanation import counted

RENEW_WITHIN: Final = timedelta(days=30)


def access(exam: Examination) -> Iterator[Finding]:
    conf = exam.runtime.conf
    has_tls, has_users = conf.api.enable_ssl_api, conf.auth_strategy == "http_basic"
    if "api" not in exam.services or not (has_tls or has_users):
        raise Skip("This host has no certificate and no HTTP Basic users.")
    if has_tls and conf.api.cert_file:
        yield _certificate(Path(conf.api.cert_file))
    if has_users:
        yield from _users(conf)
        behind_proxy = (conf.api.public_endpoint or "").startswith("https:")
        if not (has_tls or behind_proxy or is_loopback(conf.api.host_ip)):
            yield Finding(Result.WARNING, "Passwords travel in clear. Set [api] enable_ssl_api.")


def _certificate(path: Path) -> Finding:
    try:
        end = x509.load_pem_x509_certificate(path.read_bytes()).not_valid_after_utc
    except ValueError:
        return Finding(Result.FAILED, "It holds no PEM certificate.", str(path))
    if (left := end - datetime.now(UTC)) > RENEW_WITHIN:
        return Finding(Result.OK, f"It is valid until {end:%Y-%m-%d}.", str(path))
    result = Result.WARNING if left > timedelta() else Result.FAILED
    return Finding(result, f"Its last day is {end:%Y-%m-%d}. Renew it, and restart.", str(path))


def _users(conf: Config) -> Iterator[Finding]:
    path = Path(conf.http_basic_auth_user_file)
    names = users.parse_hashes(users.read_text(path, "http_basic_auth_user_file"), path)
    if not conf.http_basic_auth_group_file:
        text = f"{counted(len(names), 'user')} may do everything."
        advice = " Give them roles with http_basic_auth_group_file."
        yield Finding(Result.WARNING, text + advice) if len(names) > 1 else Finding(Result.OK, text)
        return
    path = Path(conf.http_basic_auth_group_file)
    roles = users.parse_roles(users.read_text(path, "http_basic_auth_group_file"), path)
    if idle := [name for name in names if name not in roles]:
        yield Finding(Result.WARNING, f"These have no role, and are refused: {', '.join(idle)}.")
    admins = sum(roles.get(name) == "admin" for name in names)
    text = f"{counted(len(names), 'user')}, with {counted(admins, 'admin')}."
    yield Finding(Result.OK if admins else Result.WARNING, text)
