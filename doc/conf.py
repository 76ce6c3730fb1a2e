import re
from importlib import metadata

project = "baremetal-ha"
release = metadata.version(project)
extensions = ["myst_parser"]
myst_heading_anchors = 3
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
