"""The manual builds, and the commands, options and names in it exist."""

import argparse
import configparser
import importlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from baremetal_ha import conf
from baremetal_ha.cli.main import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("doc/**/*.md"))]


def found(pattern):
    matches = [
        (page.name, match)
        for page in PAGES
        for match in re.findall(pattern, page.read_text().replace("\\\n", ""), re.M)
    ]
    assert matches
    return matches


class Parsed(BaseException):
    pass


def test_the_manual_builds_with_no_warning(tmp_path):
    build = [sys.executable, "-m", "sphinx", "--fail-on-warning", "--quiet", "--builder", "dummy"]
    result = subprocess.run([*build, ROOT / "doc", tmp_path], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_generated_reference_is_current(tmp_path):
    # Elsewhere than the one who last ran it, so that no default of one machine slips in.
    elsewhere = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, ROOT / "doc/generate.py", tmp_path], check=True, env=elsewhere)
    made = {page.name: page.read_text() for page in tmp_path.glob("*.md")}
    assert "### host release" in made["commands.md"]
    stale = [name for name in made if made[name] != (ROOT / "doc/reference" / name).read_text()]
    assert stale == [], "Run: python doc/generate.py"


def test_every_command_parses(monkeypatch):
    def parse_and_stop(parse, parser, words):
        parse(parser, words)
        raise Parsed

    for name in ("parse_args", "parse_intermixed_args"):
        parse = getattr(argparse.ArgumentParser, name)
        monkeypatch.setattr(
            argparse.ArgumentParser, name, lambda *args, parse=parse: parse_and_stop(parse, *args)
        )
    refused = []
    commands = [
        (page, line)
        for page, block in found(r"^```(?:sh|console)\n([^`]*)```")
        for line in re.findall(r"^(?:\$ )?(?:sudo )?(?:\S+/)?baremetal-ha (.*)", block, re.M)
    ]
    assert commands
    for page, line in commands:
        with pytest.raises((Parsed, SystemExit)) as ending:
            main(shlex.split(re.split(r" [|>&]", line)[0], comments=True))
        if getattr(ending.value, "code", 0):
            refused.append((page, line))
    assert refused == []


def test_every_option_in_a_sample_is_read():
    known = conf.load()
    unread = []
    for page, sample in found(r"^```ini\n([^`]*)```"):
        parser = configparser.ConfigParser(interpolation=None, default_section="-")
        parser.read_string(sample)
        unread += [
            (page, section, name)
            for section in parser.sections()
            if not section.startswith("switch:")  # These go in a file of their own.
            for name in parser[section]
            if not conf.is_read(known, section, dict(parser[section]), name)
        ]
    assert unread == []


def test_every_tox_environment_exists():
    tox = (ROOT / "tox.ini").read_text()
    defined = set(re.findall(r"\w+", " ".join(re.findall(r"\[testenv:(.*)\]", tox))))
    assert [use for use in found(r"tox -e (\w+)") if use[1] not in defined] == []


def test_every_public_name_exists():
    rows = re.findall(
        r"^\| `([\w.]+)` \| (.*) \|", (ROOT / "doc/public-names.md").read_text(), re.M
    )
    assert rows
    for module, names in rows:
        members = vars(importlib.import_module(f"baremetal_ha.{module}"))
        assert set(re.findall(r"`(\w+)`", names)) <= members.keys()
