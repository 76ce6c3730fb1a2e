"""What is asked for each node, in flags or in the rows of a sheet. It is all still text."""

import argparse
import re
from pathlib import Path
from typing import Final

from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.deploy.wish import Wish
from baremetal_ha.api.bulk.sheets import Column, Titles
from baremetal_ha.model.errors import Invalid

# Each is both a flag and a column. The pattern is of its titles, without spaces or signs.
_TITLES: Final = {
    "node": "(node|server|machine)(name|id|uuid)?|name|uuid",
    "hostname": "host(name)?|fqdn",
    "image": "(os|disk)?image(url|source|file|path)?|os",
    "checksum": "(image)?(checksum|sha256|sha512)(sum|url)?",
    "disk": "(root|boot|install|os)?disk|rootdevice",
    "user": "(login|ssh)?user(name)?|login",
    "user_data": "(userdata|cloudconfig|cloudinit)(file)?",
    "netmask": "(net|subnet)?mask|prefix(length|len)?",
    "bond": "bond(ing)?(mode)?",
    "vlan": "vlan(id|tag)?",
    "mtu": "mtu",
    "ssh_key": r"(ssh|authori[sz]ed)?(pub(lic)?)?keys?(file)?\d*",
    "address": r"(static|host)?(ip(v[46])?(addr(ess(es)?)?)?|addr(ess(es)?)?|cidr)(cidr)?\d*",
    "gateway": "(default)?(ipv[46])?(gateway|gw|router)(v?[46])?",
    "dns": r"(primary|secondary)?(dns(servers?)?|nameservers?)\d*",
    "mac": r"(nic\d*|bond)?macs?(address(es)?)?\d*",
    "notes": "notes?|comments?|description|remarks?",
}
_LISTS: Final = ("ssh_key", "address", "gateway", "dns", "mac", "notes")
_FILES: Final = ("image", "user_data", "ssh_key")
FIELDS: Final = tuple(name for name in _TITLES if name not in ("node", "notes"))


def _column_of(title: str) -> Column | None:
    word = sheets.squeezed(title)
    name = next((name for name, form in _TITLES.items() if re.fullmatch(form, word)), None)
    return Column(name, repeats=name in _LISTS) if name else None


TITLES: Final = Titles(_column_of, tuple(_TITLES), "node,image,address,gateway")


def from_flags(node: str, args: argparse.Namespace) -> Wish:
    given = {name: getattr(args, name) for name in FIELDS if getattr(args, name)}
    return Wish(node, node, {k: v if isinstance(v, list) else [v] for k, v in given.items()})


def from_sheet(args: argparse.Namespace, problems: list[str]) -> list[Wish]:
    """A flag stands for every cell of its column that is empty."""
    path: Path = args.sheet
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise Invalid(f"{path}: Save it as .csv.")
    sheet = sheets.read_sheet(path, TITLES, args.encoding, args.ignore_column)
    naming = "node" if Column("node") in sheet.columns else "hostname"
    if Column(naming) not in sheet.columns:
        raise Invalid(f"{path}: It needs a column that is called node.")
    if not sheet.rows:
        raise Invalid(f"{path}: It lists no node.")
    wishes = []
    for place, cells in sheet.rows:
        values: dict[str, list[str]] = {}
        try:
            for column, cell in sheet.filled(cells):
                values.setdefault(column.field, []).append(cell.strip())
            if naming not in values:
                raise Invalid("It names no node.")
        except Invalid as problem:
            problems.append(f"{place}: {problem}")
            continue
        wish = from_flags(values[naming][0], args)
        if "image" in values and values["image"] != wish.values.get("image") and args.image:
            wish.values.pop("checksum", None)  # It is that of the flag's image.
        wish.place, wish.values = f"{place} ({wish.node[:80]})", wish.values | values
        wish.folders = {name: path.parent for name in _FILES if name in values}
        wishes.append(wish)
    return wishes
