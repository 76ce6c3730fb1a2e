"""Walks the resources of a Redfish service."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from sushy.exceptions import HTTPError

from baremetal_ha.drivers.bmc.errors import CredentialsRefused, NoAnswer
from baremetal_ha.drivers.redfish.documents import dig, entries, link, links, reason, same, text
from baremetal_ha.model.errors import BmcError, Unsupported
from baremetal_ha.model.json import JsonObject

MAX_MEMBERS: Final = 2000
# Each costs a timeout. With more, it is the BMC that has failed, and not one of its parts.
MAX_SILENT_PARTS: Final = 3


class Tree(ABC):
    name: str
    # These are set inside `tolerant`.
    _unread: dict[str, str] | None = None
    _pages: dict[str, JsonObject]
    _silences = 0

    @property
    @abstractmethod
    def root(self) -> JsonObject: ...

    @abstractmethod
    def read(self, path: str) -> JsonObject: ...

    @abstractmethod
    def redact(self, message: str) -> str: ...

    @contextmanager
    def tolerant(self) -> Iterator[dict[str, str]]:
        """Inside, each link is followed once, and a resource that cannot be read counts as empty.

        Yields why each of those could not be read, by its path.
        """
        if self._unread is not None:
            yield self._unread
            return
        unread: dict[str, str] = {}
        self._unread, self._pages, self._silences = unread, {}, 0
        try:
            yield unread
        finally:
            self._unread = None
        if unread:
            # A BMC that has begun to restart must not pass for a machine with few parts.
            self.read(link(self.root, "Systems") or str(link(self.root)))

    def follow(self, document: object, *names: str) -> JsonObject:
        """The resource that a link leads to. Empty if there is no link, or it leads nowhere."""
        path = link(document, *names)
        if path is None:
            return {}
        if self._unread is not None:
            if path not in self._pages:
                self._pages[path] = self._try(path, self._unread)
            return self._pages[path]
        try:
            return self._located(path)
        except HTTPError as refusal:
            if refusal.status_code not in (404, 501):
                raise
            return {}

    def require(self, document: object, name: str) -> JsonObject:
        if resource := self.follow(document, name):
            return resource
        raise Unsupported(f"BMC {self.name} has no {name} resource.")

    def paths(self, collection: JsonObject) -> list[str]:
        return [path for each in self._listed(collection) if (path := link(each))]

    def each(self, paths: list[str]) -> Iterator[JsonObject]:
        return self._resolved([{"@odata.id": path} for path in paths])

    def members(self, document: object, *names: str) -> Iterator[JsonObject]:
        """Of an array of links, or of the collection that one link leads to."""
        if isinstance(dig(document, *names), list):
            return self._resolved(entries(document, *names))
        return self._resolved(self._listed(self.follow(document, *names)))

    def hosts(self) -> list[JsonObject]:
        """The systems that are machines. A GPU baseboard is listed too, and cannot boot."""
        systems = list(self.members(self.root, "Systems"))
        return [system for system in systems if system.get("Boot")] or systems

    def managers(self, system: JsonObject) -> Iterator[JsonObject]:
        """Either end may name the other, and a service's only manager needs no link."""
        if paths := links(system, "Links", "ManagedBy") or links(system, "Links", "Managers"):
            found = list(self.each(paths))
        else:
            every = list(self.members(self.root, "Managers"))
            found = [each for each in every if _names(each, "ManagerForServers", system)]
            found = found or (every if len(every) == 1 else [])
        return iter(sorted(found, key=lambda manager: manager.get("ManagerType") != "BMC"))

    def chassis(self, system: JsonObject) -> Iterator[JsonObject]:
        """Those that the system itself names."""
        return self.each(links(system, "Links", "Chassis"))

    def enclosures(self, system: JsonObject) -> list[JsonObject]:
        """Every chassis whose parts are this system's and no other machine's, named ones first."""
        named = list(self.chassis(system))
        every = {_key(each): each for each in (*named, *self.members(self.root, "Chassis"))}
        systems = self.paths(self.follow(self.root, "Systems"))
        rivals = [each for each in self.hosts() if not same(link(each), link(system))]

        def may_be_ours(chassis: JsonObject) -> bool:
            if any(_holds(chassis, rival) for rival in rivals):
                return False
            return _holds(chassis, system) or not links(chassis, "Links", "ComputerSystems")

        found = {
            key: each
            for key, each in every.items()
            if may_be_ours(each) and (len(systems) == 1 or _holds(each, system))
        }
        # The list grows while it is walked, down to the innermost chassis.
        walked = list(found.values())
        for outer in walked:
            for key, inner in every.items():
                inside = same(link(inner, "Links", "ContainedBy"), link(outer))
                if key in found or not (inside or _names(outer, "Contains", inner)):
                    continue
                if may_be_ours(inner):
                    found[key] = inner
                    walked.append(inner)
        return walked

    def _listed(self, collection: JsonObject) -> list[JsonObject]:
        found = entries(collection, "Members")
        if (
            self._unread is not None
            and collection
            and not isinstance(collection.get("Members"), list)
        ):
            self._unread[collection["@odata.id"]] = "The collection has no list of members."
        while page := text(collection, "Members@odata.nextLink", limit=2000):
            strict = self._unread is None
            collection = self.read(page) if strict else self.follow({"@odata.id": page})
            if len(found) > MAX_MEMBERS:
                raise BmcError(f"BMC {self.name} lists over {MAX_MEMBERS} members in {page}.")
            if not (more := entries(collection, "Members")):
                break
            found += more
        return found

    def _resolved(self, listed: list[JsonObject]) -> Iterator[JsonObject]:
        for entry in listed:
            # A collection may hold its members whole.
            if document := entry if "Id" in entry and link(entry) else self.follow(entry):
                last = document["@odata.id"].rstrip("/").rpartition("/")[2]
                yield document | {"Id": text(document, "Id", placeholders=True) or last}

    def _located(self, path: str) -> JsonObject:
        document = self.read(path)
        return document | {"@odata.id": link(document) or path}

    def _try(self, path: str, unread: dict[str, str]) -> JsonObject:
        try:
            return self._located(path)
        except HTTPError as refusal:
            unread[path] = self.redact(reason(refusal))
        except (ValueError, RecursionError):
            unread[path] = "The answer is not a JSON object."
        except BmcError as error:
            self._silences += isinstance(error, NoAnswer)
            if isinstance(error, CredentialsRefused) or self._silences > MAX_SILENT_PARTS:
                raise
            unread[path] = str(error)
        return {}


def _key(resource: JsonObject) -> str:
    return str(link(resource)).rstrip("/").casefold()


def _names(resource: JsonObject, relation: str, other: JsonObject) -> bool:
    return any(same(path, link(other)) for path in links(resource, "Links", relation))


def _holds(chassis: JsonObject, system: JsonObject) -> bool:
    if _names(chassis, "ComputerSystems", system) or _names(system, "Chassis", chassis):
        return True
    # Both links are optional. A BMC that gives neither has only the name to go by.
    unlinked = not (links(system, "Links", "Chassis") or links(chassis, "Links", "ComputerSystems"))
    return unlinked and chassis.get("Id") == system.get("Id")
