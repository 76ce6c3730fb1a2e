"""Reads an operator's YAML file as JSON values, without YAML 1.1's guesses."""

import json
import re
from pathlib import Path
from typing import Any, Final

import yaml

from baremetal_ha.model.errors import ConfigurationError
from baremetal_ha.model.upload import Upload

_TAG: Final = "tag:yaml.org,2002:"
_PLAIN_NUMBER: Final = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9]|\.0)?")
# The parser's messages that repeat the text, and the sign that it began with.
_QUOTING: Final = {"found undefined alias": "*", "found undefined tag handle": "!"}
# Characters that a file's aliases may stand for together. A few lines can stand for gigabytes.
MOST_ALIASED: Final = 4_000_000


class _Loader(yaml.SafeLoader):
    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._sizes: dict[yaml.Node, int] = {}
        self._expanded = self._aliased = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias, before = self.check_event(yaml.AliasEvent), self._expanded
        node: Any = super().compose_node(parent, index)
        if not is_alias:
            self._expanded += 1 + len(node.value)
            self._sizes[node] = self._expanded - before
            return node
        self._expanded += self._sizes.get(node, 0)
        self._aliased += self._sizes.get(node, 0)
        if self._aliased > MOST_ALIASED:
            raise _refusal(node, f"its aliases stand for over {MOST_ALIASED:,} characters")
        return node

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        """Leave as text what only looks like a number or a date: 52:54:00:12:34:56, 0710, 2.10."""
        tag = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        guessed = tag in (f"{_TAG}int", f"{_TAG}float", f"{_TAG}timestamp")
        return f"{_TAG}str" if guessed and not _PLAIN_NUMBER.fullmatch(value) else tag

    def compose_scalar_node(self, anchor: Any) -> yaml.ScalarNode:
        node = super().compose_scalar_node(anchor)
        if anchor and node.value == "" and not node.style:
            raise _refusal(node, _needs_quotes("&"))
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, value in node.value:
            if node.flow_style and len(node.value) == 1 and value.value == "" and not value.style:
                raise _refusal(key, _needs_quotes("{"))
            if str(key.value) in seen:
                raise _refusal(key, f"{key.value} is given twice")
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _TextLoader(_Loader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        return f"{_TAG}str" if tag in (f"{_TAG}int", f"{_TAG}float", f"{_TAG}bool") else tag


class _OnOffLoader(_Loader):
    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        is_word = tag == f"{_TAG}bool" and value.lower() not in ("true", "false")
        return f"{_TAG}str" if is_word else tag


def _refuse_tag(loader: _Loader, node: yaml.Node) -> None:
    raise _refusal(node, _needs_quotes("!"))


def _needs_quotes(sign: str) -> str:
    return f"text that begins with {sign} needs quotation marks"


def _refusal(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


_Loader.add_constructor(None, _refuse_tag)


def read_documents(
    path: str | Path | Upload, *, as_text: bool = False, on_off_as_text: bool = False
) -> list[Any]:
    """The file's documents, without empty ones. No message quotes a line: it may hold a secret.

    With `as_text`, values such as Off and 2.0 stay as they were typed. With `on_off_as_text`,
    only On, Off, Yes and No do, which a BIOS takes as words.
    """
    loader = _TextLoader if as_text else _OnOffLoader if on_off_as_text else _Loader
    try:
        content = (Path(path) if isinstance(path, str) else path).read_bytes()
        documents = list(yaml.load_all(content, loader))
        return [each for each in json.loads(json.dumps(documents)) if each is not None]
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        sign = _QUOTING.get(str(error.problem).partition(" '")[0])
        problem = _needs_quotes(sign) if sign else error.problem
        raise ConfigurationError(f"{path}, line {line}: {problem}.") from None
    except yaml.YAMLError:
        raise ConfigurationError(f"{path} is not text in UTF-8 or UTF-16.") from None
    except (TypeError, ValueError, RecursionError):
        raise ConfigurationError(f"{path} holds a value that JSON cannot express.") from None
