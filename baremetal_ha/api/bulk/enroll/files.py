"""Reads each file by its kind."""

import re
from collections.abc import Sequence
from pathlib import Path

from baremetal_ha.api.bulk import sheets
from baremetal_ha.api.bulk.enroll import columns, documents
from baremetal_ha.api.bulk.enroll.entries import Order
from baremetal_ha.api.bulk.enroll.formats.metal3 import Manifests
from baremetal_ha.model.errors import Error, Invalid
from baremetal_ha.model.upload import Upload


def read_files(files: Sequence[Path | Upload], encoding: str, ignored: list[str]) -> Order:
    order, manifests = Order(), Manifests()
    for path in files:
        before = len(order.entries) + len(order.problems) + manifests.count
        try:
            _read_file(order, path, manifests, encoding, ignored)
            if before == len(order.entries) + len(order.problems) + manifests.count:
                raise Invalid(f"{path}: It lists no node.")
        except OSError as error:
            order.complain(str(path), f"Cannot read it: {error.strerror}.")
        except Error as error:
            order.problems.append(str(error))
    manifests.add_to(order)
    if manifests.count and not (order.entries or order.problems):
        order.problems.append("None of the manifests is a BareMetalHost.")
    return order


def _read_file(
    order: Order, path: Path | Upload, manifests: Manifests, encoding: str, ignored: list[str]
) -> None:
    is_absent = isinstance(path, Path) and not path.exists()
    if is_absent and re.match(r"\d+\.\d+\.|(https?|ipmi):", str(path)):
        raise Invalid(f"{path}: There is no such file. To scan addresses, put --bmc before them.")
    sheets.check_size(path)
    suffix = path.suffix.lower()
    if suffix in (".yaml", ".yml"):
        documents.add_yaml(order, path, manifests)
    elif suffix == ".json":
        documents.add_json(order, path, manifests)
    elif suffix in sheets.SUFFIXES:
        columns.add_csv(order, path, encoding, ignored)
    else:
        raise Invalid(f"{path}: Save it as .yaml, .json or .csv.")
