"""Pages that MkDocs fills in from the README and from the commands' own help."""

import re
from pathlib import Path

import typer

from kernspace.cli import app


def command_help(command, context):
    if not hasattr(command, "commands"):
        text = command.get_help(context)
        return f"## {context.command_path}\n\n```text\n{text}\n```\n\n"
    return "".join(
        command_help(child, child.context_class(child, context, name, terminal_width=82))
        for name, child in command.commands.items()
    )


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri == "index.md":
        readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
        return re.sub(r"\[([^]]+)\]\([A-Z]+(?:\.md)?\)", r"\1", readme).replace("](docs/", "](")
    if page.file.src_uri == "commands.md":
        root = typer.main.get_command(app)
        return f"{markdown}\n{command_help(root, root.context_class(root, None, 'kernspace'))}"
    return markdown
