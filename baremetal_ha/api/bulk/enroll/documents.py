"""YAML and JSON files, each in one of the formats that are told apart here."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from baremetal_ha.api.bulk.enroll.entries import Kind, Order
from baremetal_ha.api.bulk.enroll.formats import bifrost, instackenv
from baremetal_ha.api.bulk.enroll.formats.metal3 import Manifests
from baremetal_ha.inspection.yaml_file import read_documents
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.upload import Upload


def add_yaml(order: Order, path: Path | Upload, manifests: Manifests) -> None:
    for document in read_documents(path):
        _add(order, str(path), document, manifests)


def add_json(order: Order, path: Path | Upload, manifests: Manifests) -> None:
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_twins)
    except json.JSONDecodeError as error:
        raise Invalid(f"{path}, line {error.lineno}: {error.msg}.") from None
    except UnicodeError:
        raise Invalid(f"{path}: Save it as UTF-8.") from None
    except RecursionError:
        raise Invalid(f"{path}: It is nested too deeply.") from None
    except ValueError as error:
        raise Invalid(f"{path}: {error}.") from None
    _add(order, str(path), document, manifests)


def _without_twins(pairs: list[tuple[str, Any]]) -> JsonObject:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{name} is given twice in one object")
    return dict(pairs)


def _add(order: Order, place: str, document: Any, manifests: Manifests) -> None:
    if manifests.take(place, document):
        return
    if instackenv.fits(document):
        instackenv.add(order, place, document)
    elif bifrost.fits(document):
        bifrost.add(order, place, document)
    else:
        _add_records(order, place, document)


def _add_records(order: Order, place: str, document: Any) -> None:
    """The format of `openstack baremetal create`."""
    lists = (Kind.CHASSIS, Kind.NODE)
    if not isinstance(document, dict):
        raise Invalid(f"{place}: It must map 'nodes' or 'chassis' to a list.")
    if unknown := sorted(document.keys() - set(lists)):
        raise Invalid(
            f"{place}: Only 'nodes' and 'chassis' may stand at the top, not {unknown[0]}."
        )
    for kind in lists:
        order.add_list(kind, place, document.get(kind))
