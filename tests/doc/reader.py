"""Types the commands of the manual's sections, as they stand on the page."""

import re
import shlex
import textwrap
from collections import deque
from pathlib import Path

import pytest

DOC = Path(__file__).parents[2] / "doc"
# These run until they are stopped, or need root, a download or another project's database.
NOT_TYPED = ("api", "conductor", "engine", "serve", "simulate", "demo", "ramdisk", "import")
FOLLOWED = set()


def sections(page):
    """Each section's text, by its address. The text above the first heading has the page's."""
    found, address, in_block = {page: ""}, page, False
    for line in (DOC / page).read_text().splitlines(keepends=True):
        in_block ^= line.lstrip().startswith("```")
        if not in_block and (heading := re.match(r"##+ (.*)", line)):
            address = page + "#" + re.sub(r"[^\w -]", "", heading[1].lower()).replace(" ", "-")
        found[address] = found.get(address, "") + line
    return found


def blocks(address, language):
    text = sections(address.partition("#")[0])[address]
    return [textwrap.dedent(b) for b in re.findall(rf"```{language}\n(.*?) *```", text, re.S)]


def commands(address):
    program = r"(?:sudo )?(?:\S+/)?baremetal-ha (.*)"
    text = "".join(blocks(address, "(?:sh|console)")).replace("\\\n", "")
    lines = re.findall(rf"^(?:\$ )?{program}", text, re.M)
    return [line for line in lines if line.split()[0] not in NOT_TYPED]


def following(*addresses):
    """Gives a test a `reader`, which must type every command of these sections, in order."""
    FOLLOWED.update(addresses)
    return pytest.mark.parametrize("reader", [addresses], indirect=True, ids=["manual"])


class Reader:
    def __init__(self, addresses, run):
        self._run = run
        self.left = deque(line for address in addresses for line in commands(address))
        # What stands in a command in place of the manual's example.
        self.instead = {"rack-1": "rack"}

    def types(self, expected, *more, status=0):
        """Type the next command, which must begin as expected. Return its output."""
        line = self.left.popleft()
        assert line.startswith(expected), f"the manual's next command is: {line}"
        for example, ours in self.instead.items():
            line = line.replace(example, ours)
        assert not re.search(r"https://|--bmc 192", line), "only simulators may be contacted"
        result = self._run("", *shlex.split(line, comments=True), *more)
        assert result.status == status, (line, result)
        return result.out + result.err

    def passes_over(self, command):
        """For a command that another test types in just the same words."""
        assert self.left.popleft() == command
