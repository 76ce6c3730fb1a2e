"""The clouds.yaml with which the commands, and OpenStack's, log in as the first admin."""

import yaml

from baremetal_ha.cli.installation import CLOUDS, NAME
from baremetal_ha.model.errors import Invalid


def document(user: str, password: str, baremetal: str, instance_ha: str, ca: str | None) -> str:
    cloud = {
        "auth_type": "http_basic",
        "auth": {"username": user, "password": password, "endpoint": baremetal},
        "baremetal_endpoint_override": baremetal,
        "instance_ha_endpoint_override": f"{instance_ha}/v1",
        **({"cacert": ca} if ca else {}),
    }
    return yaml.safe_dump({"clouds": {NAME: cloud}}, sort_keys=False)


def password_of(user: str, text: str) -> str | None:
    """If the document logs in as that user."""
    if not text:
        return None
    try:
        auth = yaml.safe_load(text)["clouds"][NAME]["auth"]
        return str(auth["password"]) if auth["username"] == user else None
    except (yaml.YAMLError, LookupError, TypeError):
        raise Invalid(f"{CLOUDS} has no login for the cloud {NAME}. Move it away.") from None


def with_password(text: str, password: str) -> str:
    clouds = yaml.safe_load(text)
    clouds["clouds"][NAME]["auth"]["password"] = password
    return yaml.safe_dump(clouds, sort_keys=False)
