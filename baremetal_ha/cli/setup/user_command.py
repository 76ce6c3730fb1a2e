"""`baremetal-ha user`. It edits the service's files, which count from the next request."""

import argparse
import os
from pathlib import Path

from baremetal_ha.api import users
from baremetal_ha.cli import installation
from baremetal_ha.cli.output import Output
from baremetal_ha.cli.service_commands import add_config_option
from baremetal_ha.cli.setup import clouds
from baremetal_ha.cli.setup.accounts import Accounts, read_password, user_name
from baremetal_ha.cli.setup.changes import replace_file
from baremetal_ha.cli.wiring import load_config
from baremetal_ha.conf import Config
from baremetal_ha.model.errors import Conflict, Error, Invalid, NotFound


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="baremetal-ha user")
    actions = parser.add_subparsers(metavar="ACTION", dest="action", required=True)

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        add_config_option(action := actions.add_parser(name, help=summary, description=summary))
        return action

    add("list", "show the users and their roles").add_argument(
        "--json", action="store_true", help="print JSON"
    )
    change = add("set", "add a user, or change a user's role or, without --role, password")
    change.add_argument("name")
    change.add_argument("--role", type=str.lower, choices=users.ROLES, help="at first, reader")
    change.add_argument("--password-file", metavar="PATH", help="- is standard input")
    add("remove", "remove a user").add_argument("name")
    args = parser.parse_args(argv[1:])

    files = installation.config_files(args.config_file)
    before = _open(load_config(files))
    if args.action == "list":
        roles = before.roles
        listed = [{"name": name, "role": roles.get(name)} for name in sorted(before.hashes)]
        Output(as_json=args.json).records(listed, {"name": "User", "role": "Role"})
        return 0
    try:
        has_login = str(installation.CONFIG) in files and installation.CLOUDS.exists()
        login = installation.CLOUDS.read_text() if has_login else ""
        if args.action == "set":
            _set(before, args, login)
        else:
            _remove(before, args.name, login)
    except OSError as error:
        raise Error(f"Cannot change {error.filename}: {error.strerror}.") from error
    return 0


def _open(conf: Config) -> Accounts:
    if conf.auth_strategy != "http_basic" or not conf.http_basic_auth_group_file:
        raise Invalid(
            "This needs auth_strategy = http_basic and an http_basic_auth_group_file. "
            "Run `baremetal-ha setup`, or give a --config-file that has them."
        )
    paths = {o: Path(conf[o]) for o in ("http_basic_auth_user_file", "http_basic_auth_group_file")}
    texts = (users.read_text(path, name) if path.exists() else "" for name, path in paths.items())
    (user_file, group_file), (user_text, group_text) = paths.values(), texts
    return Accounts(user_file, group_file, user_text, group_text)


def _set(before: Accounts, args: argparse.Namespace, login: str) -> None:
    name, is_new = args.name, args.name not in before.hashes
    if is_new:
        user_name(name)
    # A line that was left behind for an earlier user of this name gives the new one nothing.
    role = args.role or (None if is_new else before.roles.get(name)) or "reader"
    after, password = before.with_role(name, role), None
    if is_new or args.password_file or not args.role:
        after = after.with_password(name, password := read_password(args.password_file))
    is_theirs = clouds.password_of(name, login) is not None
    _save(before, after)
    if password and is_theirs:
        _rewrite(installation.CLOUDS, clouds.with_password(login, password))
    print(f"{name} has the role {role}{', and a new password' if password else ''}.")


def _remove(before: Accounts, name: str, login: str) -> None:
    if name not in before.hashes:
        raise NotFound(f"There is no user {name}.")
    _save(before, before.with_password(name, None).with_role(name, None))
    print(f"Removed {name}.")
    if clouds.password_of(name, login):
        print("The commands logged in as that user. Run `baremetal-ha setup --admin NAME`.")


def _save(before: Accounts, after: Accounts) -> None:
    def has_admin(accounts: Accounts) -> bool:
        return "admin" in map(accounts.roles.get, accounts.hashes)

    if has_admin(before) and not has_admin(after):
        raise Conflict("That is the last admin. Give the role to another user first.")
    _rewrite(after.group_file, after.group_text)
    _rewrite(after.user_file, after.user_text)


def _rewrite(path: Path, text: str) -> None:
    status = path.stat() if path.exists() else None
    mode = status.st_mode & 0o777 if status else 0o600
    owner = (status.st_uid, status.st_gid) if status else (os.geteuid(), -1)
    replace_file(path, text.encode(), mode, owner)
