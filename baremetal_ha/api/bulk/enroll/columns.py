"""What the titles of a sheet of nodes mean, and how its cells make a node."""

import json
import re
from pathlib import Path
from typing import Any, Final

from baremetal_ha.api.baremetal.nodes import NODE
from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.enroll.entries import Kind, Order
from baremetal_ha.api.bulk.sheets import Column, Titles
from baremetal_ha.cluster import plugins
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.upload import Upload

_MAPPINGS: Final = ("driver_info", "properties", "extra", "instance_info")
_WHOLE_NUMBERS: Final = ("cpus", "memory_mb", "local_gb")
_PROPERTIES: Final = (*_WHOLE_NUMBERS, "cpu_arch", "capabilities", "root_device", "vendor")
_BMC: Final = ("bmc_address", "bmc_username", "bmc_password")
_FIELDS: Final = tuple(name for name in NODE.creation.fields if name not in _MAPPINGS)
_OF_DRIVER: Final = (
    *(key for keys in plugins.declared_by_all("power", "properties") for key in keys),
    *(f"{use}_{file}" for use in ("deploy", "rescue") for file in ("kernel", "ramdisk", "iso")),
    *("ipmi_terminal_port", "pdu_outlets", "pdu_username", "pdu_password", "pdu_verify_ca"),
)
_UNKNOWN: Final = ("n/a", "na", "-", "?", "tbd")
_OWN_TITLES: Final = {
    **{name: Column(name) for name in (*_FIELDS, *_BMC)},
    **{name: Column(name, repeats=True) for name in ("mac", "traits")},
    **{name: Column("properties", name) for name in _PROPERTIES},
    **{name: Column("driver_info", name) for name in _OF_DRIVER},
}
_BY_LETTERS: Final = {sheets.squeezed(title): column for title, column in _OWN_TITLES.items()}
# What vendors and inventory systems call a BMC.
_A_BMC: Final = (
    r"(bmc|i?drac\d*|ilo\d*|ilom|xcc\d*|imm\d*|cimc|irmc|ibmc|ipmi|redfish|oob|mgmt|management)"
)
_A_NIC: Final = r"(nic|lom|eth|eno|port|pxe|boot|host|embedded|integrated|onboard|provisioning|\d)*"
# Patterns of titles without their spaces and signs.
_USUAL_TITLES: Final = {
    rf"{_A_BMC}(ip(v4)?(addr(ess)?)?|addr(ess)?|url|host(name)?|dnsname|fqdn)?": Column(_BMC[0]),
    rf"{_A_BMC}?(default)?(user(name|id)?|login)": Column(_BMC[1]),
    rf"{_A_BMC}?(default|unique|factory)?(pass(word|wd)?|pwd?)": Column(_BMC[2]),
    rf"{_A_BMC}mac(addr(ess)?)?": Column("extra", "bmc_mac"),
    rf"{_A_NIC}macs?(addr(ess(es)?)?)?{_A_NIC}": Column("mac", repeats=True),
    "(host|server|node|machine|device|system)(name)?": Column("name"),
    "(bmc|power)(type|driver|protocol)|protocol|hardwaretype": Column("driver"),
    **{f"{name}s?": Column("extra", f"{name}s") for name in ("note", "comment", "remark")},
    "(system|chassis)?serial(number|no)?|sn|(service|svc)tag": Column("extra", "serial_number"),
    "(server|system)?model(name)?|product(name)?": Column("extra", "model"),
    "asset(tag|id|number)": Column("extra", "asset_tag"),
    "manufacturer|make": Column("properties", "vendor"),
    "(cpu)?arch(itecture)?": Column("properties", "cpu_arch"),
    "(ram|memory)(in)?mi?b": Column("properties", "memory_mb"),
    "(ram|memory)(in)?gi?b": Column("properties", "memory_gb"),
    "disk(size)?(in)?gi?b": Column("properties", "local_gb"),
    **{name: Column("extra", name) for name in ("rack", "location", "site", "position")},
}


def _column_of(title: str) -> Column | None:
    mapping, _, key = sheets.plain(title).partition(".")
    if key and mapping in _MAPPINGS:
        # Only there are the keys the user's own.
        return Column(mapping, title.partition(".")[2].strip() if mapping == "extra" else key)
    letters = sheets.squeezed(title[:80])
    usual = (column for form, column in _USUAL_TITLES.items() if re.fullmatch(form, letters))
    return _BY_LETTERS.get(letters) or next(usual, None)


TITLES: Final = Titles(
    _column_of,
    tuple(_OWN_TITLES),
    "name,bmc_address,bmc_username,bmc_password",
    "To keep a column, put extra. before its title. ",
)


def add_csv(order: Order, path: Path | Upload, encoding: str, ignored: list[str]) -> None:
    sheet = sheets.read_sheet(path, TITLES, encoding, ignored)
    addresses = [
        Column("driver_info", key) for key in plugins.declared_by_all("power", "address_key")
    ]
    lists_bmcs = any(column in sheet.columns for column in (Column(_BMC[0]), *addresses))
    for place, cells in sheet.rows:
        try:
            order.add(Kind.NODE, place, _node_of(sheet.filled(cells))).needs_bmc = lists_bmcs
        except Invalid as problem:
            order.complain(place, problem)


def _node_of(cells: list[tuple[Column, str]]) -> JsonObject:
    """In the shape of a node in a YAML file. The bmc_ keys wait for its driver to be known."""
    node: JsonObject = {}
    for column, cell in cells:
        if column.field in ("mac", "properties") and cell.strip().lower() in _UNKNOWN:
            continue
        value = _value(column, cell)
        if column.key == "memory_gb" and column.field == "properties":
            node.setdefault("properties", {})["memory_mb"] = 1024 * value
        elif column.key:
            node.setdefault(column.field, {})[column.key] = value
        elif column.field in _BMC:
            node.setdefault("driver_info", {})[column.field] = value
        elif column.repeats:
            node.setdefault(column.field, []).extend(sheets.words(value))
        else:
            node[column.field] = value
    for name in (name for name in node if name == "driver" or name.endswith("_interface")):
        node[name] = node[name].lower()
    node["traits"] = [trait.upper() for trait in node.get("traits", ())]
    node["ports"] = [{"address": sheets.mac(text)} for text in node.pop("mac", ())]
    return node


def _value(column: Column, cell: str) -> Any:
    name, text = column.key or column.field, cell.strip()
    if name.endswith("password"):
        if text != cell:
            raise Invalid(f"{column} begins or ends with a space. If it is meant to, use YAML.")
        if re.fullmatch(r"[0-9]([.,][0-9]+)?E\+[0-9]+", text):
            raise Invalid(f"The spreadsheet has rounded {column}. Format that column as text.")
    if column.field == "properties" and name in (*_WHOLE_NUMBERS, "memory_gb"):
        # A cell may repeat the unit of its title.
        unit = rf"\s*{name[-2]}i?b$" if name.endswith("b") else "$"
        return sheets.whole_number(column, re.sub(unit, "", text, flags=re.IGNORECASE) or text)
    if name == "pdu_outlets":
        return sheets.words(text)
    if name in ("root_device", "network_data"):
        try:
            return dict(json.loads(text))
        except (ValueError, TypeError, RecursionError):
            raise Invalid(f"{column} must be a JSON object.") from None
    return text
