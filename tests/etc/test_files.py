"""The files in etc/."""

import argparse
import configparser
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from baremetal_ha import conf
from baremetal_ha.cli import main, process, samples, service_commands
from baremetal_ha.conf import unknown_options
from baremetal_ha.monitor import daemon
from baremetal_ha.policy.enforcer import default_rules

ETC = Path(__file__).parents[2] / "etc"


def test_the_samples_are_current(tmp_path):
    command = ["-m", "baremetal_ha.cli.samples"]
    # Elsewhere than the one who last ran it, so that no default of one machine slips in.
    elsewhere = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, *command, tmp_path], check=True, env=elsewhere)
    for name in (samples.CONFIG, samples.POLICY):
        current = (ETC / name).read_text() == (tmp_path / name).read_text()
        assert current, f"Run: python {' '.join(command)} etc"


def test_the_samples_load_with_every_line_in_force(tmp_path):
    path = tmp_path / "all.conf"
    path.write_text(re.sub(r"(?m)^#(?=\w+ = [^<])", "", (ETC / samples.CONFIG).read_text()))
    loaded = conf.load([str(path)])
    assert loaded.get_location("port", "api").detail == str(path)
    assert list(unknown_options(loaded)) == []

    rules = yaml.safe_load(re.sub(r'(?m)^#"', '"', (ETC / samples.POLICY).read_text()))
    assert rules.items() <= {rule.name: rule.check_str for rule in default_rules()}.items()
    assert "baremetal:node:get" in rules


def test_the_units_run_real_commands_and_wait_out_a_stop():
    longest_stop = conf.load().conductor.graceful_shutdown_timeout + process.STOP_PATIENCE
    settings = []
    for name in ("baremetal-ha.service", "baremetal-ha@.service"):
        unit = configparser.ConfigParser(interpolation=None, strict=False)
        unit.read(ETC / "systemd" / name)
        settings.append(service := dict(unit["Service"]))
        _, *words = shlex.split(service.pop("execstart"))
        for instance in service_commands.SERVICES:
            main.build_parser().parse_args([word.replace("%i", instance) for word in words])
        assert float(service["timeoutstopsec"]) > longest_stop
    assert settings[0] == settings[1]


def test_the_monitors_unit_runs_its_daemon_and_does_not_restart_it_for_a_faulty_file():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ETC / "systemd/baremetal-ha-monitor.service")
    daemon.declare(parser := argparse.ArgumentParser())

    args = parser.parse_args(shlex.split(unit["Service"]["execstart"])[1:])

    assert args == parser.parse_args([])
    assert int(unit["Service"]["restartpreventexitstatus"]) == daemon.BAD_SETTINGS
