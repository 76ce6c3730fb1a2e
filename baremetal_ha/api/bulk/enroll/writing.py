"""Creates all the new records, or none."""

from baremetal_ha.api.bulk.client import ApiClient, Refused
from baremetal_ha.api.bulk.enroll.entries import Entry
from baremetal_ha.api.bulk.enroll.requester import Requester
from baremetal_ha.model.errors import Error


def create(api: ApiClient, entries: list[Entry], requester: Requester) -> None:
    sent: list[Entry] = []
    try:
        for entry in entries:
            sent.append(entry)
            try:
                api.call("POST", entry.kind, body=entry.body)
            except Refused as refusal:
                if refusal.status < 500:  # so whatever has its UUID is not ours to delete
                    sent.pop()
                raise
            if entry.traits:
                api.call(
                    "PUT", "nodes", entry.body["uuid"], "traits", body={"traits": entry.traits}
                )
            requester.progress("records", len(sent), len(entries))
    except Error as error:
        raise Error(f"{entry.place}: {error} {_take_back(api, sent)}") from None
    except KeyboardInterrupt:
        requester.tell(_take_back(api, sent))
        raise


def _take_back(api: ApiClient, sent: list[Entry]) -> str:
    """A new node's ports go with it."""
    for entry in reversed([e for e in sent if e.node in (None, e) or (e.node and e.node.stored)]):
        try:
            api.call("DELETE", entry.kind, entry.body["uuid"])
        except Error as error:
            if not (isinstance(error, Refused) and error.status == 404):
                return (
                    f"The records up to {entry.place} stay, and that one may lack its ports. "
                    "Delete it, and run again with --skip-existing."
                )
    return "Nothing was enrolled."
