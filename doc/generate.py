"""Writes the reference pages that come from the code's own tables: `python doc/generate.py`."""

import argparse
import inspect
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from unittest import mock

from oslo_config import cfg

from baremetal_ha.api.routing import Route, routes_of
from baremetal_ha.api.service import build_apis
from baremetal_ha.cli import main, wiring
from baremetal_ha.conf import list_options
from baremetal_ha.inventory.transitions import TRANSITIONS, Begin, Move, Steer
from baremetal_ha.model.states import State
from baremetal_ha.policy.enforcer import default_rules
from baremetal_ha.rpc.client import TOPICS
from baremetal_ha.schemas.versions import dotted


def prose(text: str | None) -> str:
    return re.sub(r"([\\*_<\[])", r"\\\1", " ".join((text or "").split()))


def codes(values: Iterable[object]) -> str:
    return ", ".join(f"`{value}`" for value in values)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    cells = ((cell.replace("|", r"\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def options() -> Iterator[str]:
    yield "# Options"
    yield (
        "Give options in a file, with `--config-file`. You can repeat that flag, and later files "
        "win. The options of oslo.log, oslo.messaging, oslo.policy and `[keystone_authtoken]` are "
        "read too, and are not listed here. [Some defaults](defaults.md) differ from upstream's."
    )
    for group, members in list_options():
        yield f"## `[{group}]`"
        rows = ((f"`{o.dest}`", _default(o), _meaning(o)) for o in members)
        yield table(("Option", "Default", "Meaning"), sorted(rows))


def _default(option: cfg.Opt) -> str:
    value = option.default if option.sample_default is None else option.sample_default
    if isinstance(value, dict):
        value = [f"{key}:{item}" for key, item in value.items()]
    if isinstance(value, list | tuple):
        return codes(value)
    return "" if value in (None, "") else f"`{value}`"


def _meaning(option: cfg.Opt) -> str:
    choices = getattr(option.type, "choices", None)
    return prose(option.help) + (f" One of {codes(choices)}." if choices else "")


def policy() -> Iterator[str]:
    yield "# Policy rules"
    yield (
        "Each rule is shown with its default. The rules apply to Keystone's users and to the "
        "roles of HTTP Basic. [A policy file](../how-to/authentication.md#changing-policy) "
        "overrides them."
    )
    for rule in sorted(default_rules(), key=lambda rule: rule.name):
        scopes = f" Scopes: {', '.join(rule.scope_types)}." if rule.scope_types else ""
        yield f"**`{rule.name}`**: {prose(rule.description)}{scopes}"
        yield f"> `{rule.check_str or '@'}`"


def routes() -> Iterator[str]:
    yield "# Routes"
    yield (
        'Each API describes its bodies and fields at `/openapi.json`. "Since" is the first '
        "microversion that has the route."
    )
    with tempfile.TemporaryDirectory() as home:
        config = Path(home, "manual.conf")
        config.write_text(f"[DEFAULT]\nstate_path = {home}\n")
        runtime = wiring.build_runtime(wiring.load_config([str(config)]))
        with closing(runtime.db), closing(runtime.bus):
            for api in build_apis(runtime):
                found = sorted(routes_of(api.root), key=lambda each: (each[0], each[1].method))
                yield f"## {api.dialect.title}"
                yield table(
                    ("Route", "Since", "Answer", "Query parameters"),
                    (_route(*each) for each in found),
                )


def _route(path: str, route: Route) -> Sequence[str]:
    since = dotted(route.since) if route.since > (1, 0) else ""
    return f"`{route.method} {path}`", since, str(route.status), codes(route.query.fields)


def rpc() -> Iterator[str]:
    yield "# RPC methods"
    yield "[Call the service by RPC](../how-to/rpc.md) says how to call these methods."
    for topic in TOPICS:
        yield f"## `{topic.topic}`"
        yield inspect.getdoc(topic) or ""
        yield f"Version {topic.version}. Records follow microversion {dotted(topic.api_version)}."
        for name, method in topic.methods().items():
            signature = re.sub(r"self(, )?", "", str(inspect.signature(method)), count=1)
            signature = signature.replace("dict[str, typing.Any]", "dict").replace("typing.", "")
            yield f"**`{name}`**`{signature}`\\\n{inspect.getdoc(method)}"


def states() -> Iterator[str]:
    yield "# Provision states"
    yield (
        "This table gives the verbs that a node accepts in each state, and the state to which "
        "each verb leads if all goes well. [The life of a node](../concepts/node-life-cycle.md) "
        "has a drawing, and explains the verbs."
    )
    accepted: defaultdict[State, list[str]] = defaultdict(list)
    for (state, verb), move in TRANSITIONS.items():
        accepted[state].append(f"`{verb}`{_destination(move)}")
    yield table(("State", "Accepts"), ((f"`{s}`", ", ".join(accepted[s])) for s in State))


def _destination(move: Move) -> str:
    if isinstance(move, Steer):
        return ""
    return f" → {move.target if isinstance(move, Begin) else move}"


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "This page lists every `baremetal-ha` command with its flags. [Using the command line]"
        "(command-line.md) explains how the commands log in, and what their exit status means."
    )
    names = _subcommands(main.build_parser())
    yield table(("Command", "Purpose"), ((f"[`{n}`](#{n})", prose(s)) for n, s, _ in names))
    for name, summary, _ in names:
        parser = _parser_of(name)
        yield f"## {name}"
        yield from _command(name, summary, parser, set())


def _parser_of(name: str) -> argparse.ArgumentParser:
    """A command builds its parser only when it runs, so run it as far as its parsing."""

    class Parsing(BaseException):
        pass

    def stop(parser: argparse.ArgumentParser, *args: object, **kwargs: object) -> None:
        raise Parsing(parser)

    with mock.patch.multiple(argparse.ArgumentParser, parse_args=stop, parse_intermixed_args=stop):
        try:
            main.main([name])
        except Parsing as stopped:
            [parser] = stopped.args
    return next((sub for n, _, sub in _subcommands(parser) if n == name), parser)


def _subcommands(parser: argparse.ArgumentParser) -> list[tuple[str, str, argparse.ArgumentParser]]:
    found = []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            summaries = {choice.dest: choice.help for choice in action._choices_actions}
            found += [(name, summaries.get(name) or "", p) for name, p in action.choices.items()]
    return found


def _command(
    name: str, summary: str, parser: argparse.ArgumentParser, listed: set[tuple[str, str]]
) -> Iterator[str]:
    text = prose(parser.description or summary)
    yield text[:1].upper() + text[1:].removesuffix(".") + "."
    if subcommands := _subcommands(parser):
        shared = [row for row in _arguments(subcommands[0][2]) if row[0].startswith("`-")]
        shared = [row for row in shared if all(row in _arguments(p) for _, _, p in subcommands)]
        shared = [row for row in shared if row not in listed and len(subcommands) > 1]
        if shared:
            yield table((f"Flag of every `{name}` command", "Meaning"), shared)
        for word, purpose, subcommand in subcommands:
            yield f"### {name} {word}"
            yield from _command(f"{name} {word}", purpose, subcommand, listed | set(shared))
    elif own := [row for row in _arguments(parser) if row not in listed]:
        yield table(("Argument", "Meaning"), own)


def _arguments(parser: argparse.ArgumentParser) -> list[tuple[str, str]]:
    rows = []
    for action in parser._actions:
        if action.dest == "help" or action.help == argparse.SUPPRESS:
            continue
        choices = "|".join(map(str, action.choices or ()))
        value = action.metavar or choices or action.dest.upper()
        shapes = {0: "", "?": "[{}]", "*": "[{} ...]", "+": "{} ..."}
        shape = shapes.get(action.nargs, "{}").format(value)
        meaning = (action.help or "") % vars(action)
        rows.append(
            (f"`{' '.join([', '.join(action.option_strings), shape]).strip()}`", prose(meaning))
        )
    return rows


def write_pages(folder: Path) -> None:
    for page in (commands, options, policy, routes, rpc, states):
        title, *body = page()
        notice = "<!-- Generated by `python doc/generate.py`. Edit the code, not this page. -->"
        (folder / f"{page.__name__}.md").write_text("\n\n".join([title, notice, *body]) + "\n")


if __name__ == "__main__":
    own = argparse.ArgumentParser(description=__doc__)
    own.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent / "reference")
    write_pages(own.parse_args().folder)
