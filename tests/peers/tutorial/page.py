"""The commands of doc/get-started/tutorial.md."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[3]


def blocks(heading):
    """Each block of commands between this heading and the next."""
    text = (PROJECT / "doc/get-started/tutorial.md").read_text().replace("\\\n", "")
    [section] = re.findall(rf"^#+ (?:\d\. )?{heading}\n(.*?)^#+ ", text, re.M | re.S)
    return [block.splitlines() for block in re.findall(r"```sh\n(.*?)```", section, re.S)]


def only(heading):
    [[command]] = blocks(heading)
    return command


[INSTALL] = blocks("Install the package")
[FOR_VIRTUAL_MEDIA], [AS_PROXY], [AS_DHCP_SERVER] = blocks("Start the service")
BUILD = only("Build the agent's ramdisk")
ENROLL = only("Enroll the server")
DEPLOY = only("Deploy it")
LOG_IN = only("Log in")
[LOOK] = blocks("See how things stand")
