"""A hook of MkDocs, which fills the page of flags with each command's own help."""

import typer

from driftsieve.cli.app import app

WIDTH = 110


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference/flags.md":
        return markdown
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command, info_name=f"driftsieve {name}", terminal_width=WIDTH)
        markdown += f"\n## {name}\n\n```text\n{command.get_help(context)}\n```\n"
    return markdown
