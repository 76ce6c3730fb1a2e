"""Reads an operator's file of baselines."""

from baremetal_ha.inspection.yaml_file import read_documents
from baremetal_ha.model.baseline import as_document, folded, parse_baselines
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.json import JsonObject
from baremetal_ha.model.upload import Upload


def read_baseline(path: str | Upload) -> JsonObject:
    models: JsonObject = {}
    for document in read_documents(path, as_text=True):
        # `baseline show --json` and the API put the models under this key.
        wrapped = isinstance(document, dict) and [folded(key) for key in document] == ["models"]
        try:
            found = as_document(parse_baselines(*document.values() if wrapped else [document]))
        except Invalid as error:
            raise Invalid(f"{path}: {error}") from None
        if twice := {*map(folded, found)} & {*map(folded, models)}:
            raise Invalid(f"{path}: The baseline names {min(twice)} twice.")
        models |= found
    if not models:
        raise Invalid(f"{path} names no model.")
    return models
