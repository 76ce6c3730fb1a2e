"""No section of the getting-started and how-to pages has commands that no test types."""

import importlib
from pathlib import Path

from tests.doc import reader


def test_a_test_follows_every_section_that_has_commands():
    for module in Path(__file__).parent.glob("test_*.py"):
        importlib.import_module(f"tests.doc.{module.stem}")
    pages = [*reader.DOC.glob("get-started/*.md"), *reader.DOC.glob("how-to/*.md")]
    sections = [
        each for page in pages for each in reader.sections(f"{page.parent.name}/{page.name}")
    ]
    assert set(filter(reader.commands, sections)) - reader.FOLLOWED == set()
