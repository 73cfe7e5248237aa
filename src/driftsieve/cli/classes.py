"""`driftsieve classes`."""

from typing import Annotated

from typer import Option

from driftsieve.cli import options as opt
from driftsieve.cli.terminal import print_table
from driftsieve.core.errors import InputError, quote


def classes(
    folder: opt.Folder,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename a class, or merge it into NEW. May be repeated.")
    ] = None,
    retire: Annotated[list[str] | None, Option(metavar="NAME", help="Drop a class. May be repeated.")] = None,
    add: Annotated[list[str] | None, Option(metavar="NAME", help="Add a class, or a retired name.")] = None,
) -> None:
    """List the classes, after renaming, merging, retiring or adding any. An old name follows in later files."""
    service = opt.open_service(folder)
    model = service.snapshot()

    def split(item: str) -> tuple[str, str]:
        """At the first = that follows a class, since a name such as <=50K holds one too."""
        cuts = [(item[:at].strip(), item[at + 1 :].strip()) for at, mark in enumerate(item) if mark == "="]
        if not cuts:
            raise InputError(f"--rename takes OLD=NEW, but was given {quote(item)}.")
        return next((cut for cut in cuts if model.classes.find([cut[0]])[0] >= 0), cuts[0])

    if rename or retire or add:
        pairs = [split(item) for item in rename or ()]
        model = service.change_classes(pairs, retire or (), [name.strip() for name in add or ()], from_text=True)
    order = model.classes.sorted_order()
    print_table(["class", "labels"], ([model.classes.labels[index], f"{model.counts[index]:,}"] for index in order))
