"""What is asked for one node. It is all still text."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from baremetal_ha.api.bulk import sheets
from baremetal_ha.model.errors import Invalid


@dataclass
class Wish:
    place: str
    node: str
    values: dict[str, list[str]] = field(default_factory=dict)
    # For each value that may name a file, the folder in which a relative name begins.
    folders: dict[str, Path] = field(default_factory=dict)

    def one(self, name: str) -> str | None:
        return next(iter(self.values.get(name, ())), None)

    def words(self, name: str) -> list[str]:
        text = re.sub(r"\s*/\s*", "/", " ".join(self.values.get(name, ())))
        return list(dict.fromkeys(sheets.words(text)))

    def path(self, name: str, text: str) -> Path:
        try:
            return self.folders.get(name, Path()) / Path(text).expanduser()
        except RuntimeError:
            raise Invalid(f"The home folder in {text[:80]} is unknown.") from None


class RemoteWish(Wish):
    """One that came in a request, which must not name the service's own files."""

    def path(self, name: str, text: str) -> Path:
        wanted = {
            "image": "The image must be a URL, or the UUID of a Glance image.",
            "ssh_key": "An SSH key must be a whole public key, as in a file that ends in .pub.",
            "user_data": "User data must have several lines, and begin with #cloud-config or #!.",
        }
        raise Invalid(wanted[name])
