import re
import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "baremetal-ha"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.graphviz", "references"]
myst_heading_anchors = 3
graphviz_output_format = "svg"
html_theme = "furo"
html_title = project
html_show_copyright = False


def add_sidebar(app, page, source):
    """The index is plain Markdown, so that it reads in a clone. Its lists become the sidebar."""
    if page == "index":
        for caption, section in re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", source[0], re.M):
            pages = "\n".join(re.findall(r"^- \[.*?\]\((\S+)\.md\)", section, re.M))
            source[0] += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{pages}\n```\n"


def setup(app):
    app.connect("source-read", add_sidebar)
