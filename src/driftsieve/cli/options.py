"""Arguments that several commands share."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from driftsieve.core.errors import InputError, quote

if TYPE_CHECKING:
    from driftsieve.data.files import Source
    from driftsieve.service import FolderService

Folder = Annotated[Path, Argument(metavar="MODEL", help="The model's folder.")]
Readable = Annotated[Path, Argument(metavar="MODEL", help="The model's folder, or MODEL@N for its commit N.")]
Data = Annotated[str, Argument(metavar="DATA", help="A file, a folder of files or images, or - for standard input.")]
Output = Annotated[
    str | None,
    Option("-o", "--output", metavar="FILE", help="Write a .csv, .tsv, .parquet, .json or .jsonl file, and not print."),
]
File = Annotated[str, Option("-o", "--output", metavar="FILE", help="The file to write, or - for standard output.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Let -o replace a file that is no earlier output of this kind.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Target = Annotated[str | None, Option(metavar="COL", help="The label column, if it has another name.")]
Id = Annotated[str | None, Option("--id", metavar="COL", help="The column that identifies a row.")]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="A column to leave out. May be repeated.")]
Types = Annotated[list[str] | None, Option("--type", metavar="COL=TYPE", help="Set a column's type. May be repeated.")]
Decimal = Annotated[str | None, Option(metavar="MARK", help="The decimal mark, . or , where a file is ambiguous.")]
BatchSize = Annotated[int | None, Option(metavar="N", help="The rows of a timestep.")]
BufferSize = Annotated[int | None, Option(metavar="M", help="The most rows that the method stores.")]
Sets = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A method's option. May be repeated.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed. [default: 0]")]
Device = Annotated[str, Option(metavar="D", help="Where networks run: cpu, cuda, cuda:N or auto.")]
Ray = Annotated[str | None, Option(metavar="ADDRESS", help="Spread the work with Ray: local, or a head's HOST:PORT.")]
Encoder = Annotated[
    str | None, Option(metavar="NAME", help="The pretrained model, or its folder, for images or texts.")
]
ImageSize = Annotated[int | None, Option(metavar="PX", help="The side that images are stretched to.")]
Time = Annotated[str | None, Option(metavar="COL", help="The column of dates or numbers that orders the rows.")]
BadCells = Annotated[
    str, Option(metavar="gap", help="Read a cell that cannot be read as a gap, and count it.", show_default=False)
]
ClassWeight = Annotated[
    list[str] | None, Option(metavar="W", help="CLASS=WEIGHT, which may be repeated, or balanced, or none.")
]
Threshold = Annotated[
    list[str] | None,
    Option(
        metavar="CLASS=RULE", help="Predict a class from a probability on, or by precision:P, recall:R, share:S or f1."
    ),
]
Incumbent = Annotated[
    list[str] | None,
    Option(metavar="[CLASS=]COL", help="The present system's predicted labels, or its probabilities of a class."),
]
Methods = Annotated[str, Option("--method", metavar="A,B", help="The methods to run.")]
Noise = Annotated[str, Option(metavar="KIND:RATE", help="none, sym, pair, asym or inst with a rate, or human:COLUMN.")]

_FILE_FLAGS = {
    "encoding": (Annotated[str | None, Option(metavar="NAME", help="A text file's encoding, such as cp1250.")], None),
    "no_header": (
        Annotated[bool, Option("--no-header", help="The first line is data. Columns are x0, x1, ...")],
        False,
    ),
    "sheet": (Annotated[str | None, Option(metavar="NAME", help="A workbook's sheet, if that is in doubt.")], None),
    "table": (Annotated[str | None, Option(metavar="NAME", help="The table of a SQLite file.")], None),
    "query": (Annotated[str | None, Option(metavar="SQL", help="A SELECT statement for a SQLite file.")], None),
}
_file_choices: ContextVar[dict[str, Any]] = ContextVar("file_choices")


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags that say how a file is read, which `open_source` then follows."""

    @wraps(command)
    def run(**others: Any) -> None:
        choices = {name: others.pop(name) for name in _FILE_FLAGS}
        choices["has_header"] = not choices.pop("no_header")
        choices["table_name"] = choices.pop("table")
        token = _file_choices.set(choices)
        try:
            command(**others)
        finally:
            _file_choices.reset(token)

    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in _FILE_FLAGS.items()
    ]
    own = inspect.signature(command)
    run.__signature__ = own.replace(parameters=[*own.parameters.values(), *added])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {flag.name: flag.annotation for flag in added}
    return run


def pairs(items: Iterable[str] | None, flag: str) -> dict[str, Any]:
    found = {}
    for item in items or ():
        key, equals, value = item.rpartition("=")
        if not (key and equals):
            raise InputError(f"{flag} takes NAME=VALUE, but was given {quote(item)}.")
        found[key.strip()] = value.strip()
    return found


def by_class(items: Iterable[str] | None, flag: str) -> dict[str, Any]:
    """`pairs` of a class and a number or a rule, of which one item may hold several with commas between."""
    return pairs(
        (part for item in items or () for part in re.findall(r"(.+?=(?:[a-z]+:|f)?[\d.e+ -]+(?=,.*=)|.+$),?", item)),
        flag,
    )


def thresholds(items: list[str] | None) -> dict[str, Any]:
    """The setting `threshold`, if the flag was given. `none` takes the stored rules away."""
    return {"threshold": {} if items == ["none"] else by_class(items, "--threshold")} if items else {}


def incumbent(items: list[str] | None) -> dict[str, str]:
    """By class, or under "" for a column of labels."""
    return {label.strip(): column.strip() for label, _, column in (item.rpartition("=") for item in items or ())}


def class_weights(items: list[str] | None) -> str | dict[str, Any]:
    return items[-1] if items and items[-1] in ("balanced", "none") else by_class(items, "--class-weight")


def method_options(sets: Iterable[str] | None, buffer_size: int | None = None) -> dict[str, Any]:
    options = {key.replace("-", "_"): value for key, value in pairs(sets, "--set").items()}
    return options if buffer_size is None else options | {"buffer_size": buffer_size}


def names(listed: str) -> list[str]:
    return [name.strip() for name in listed.split(",")]


def given(**values: Any) -> dict[str, Any]:
    """The options that the user named."""
    return {name: value for name, value in values.items() if value not in (None, [], {})}


def reading(encoder: str | None, decimal: str | None, types: list[str] | None, **more: Any) -> dict[str, Any]:
    """The settings with which a command reads rows for a stored model."""
    return given(encoder=encoder, decimal=decimal, types=pairs(types, "--type"), **more)


def open_service(path: Path, device: str = "cpu") -> "FolderService":
    from driftsieve.model.settings import Runtime
    from driftsieve.service import FolderService

    return FolderService(path, Runtime.parse({"device": device}, "The command"))


@contextmanager
def open_source(name: str, decimal: str | None, flagged: bool = True) -> Iterator["Source"]:
    """A file, or standard input or a pipe, which is copied first because an input is read twice.

    The flags of `reads_files` apply to it if it is `flagged`.
    """
    import shutil
    import sys
    import tempfile

    from driftsieve.data.files import Source

    choices = _file_choices.get({}) if flagged else {}
    archive, _, member = name.rpartition(".npz:")
    if archive and not Path(name).exists():
        yield Source(Path(archive + ".npz"), name, member=member)
        return
    if name != "-" and not Path(name).is_fifo():
        yield Source(Path(name), name, decimal=decimal, **choices)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with (
            copy.open("wb") as file,
            open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as pipe,
        ):
            shutil.copyfileobj(pipe, file)
        yield Source(copy, "standard input" if name == "-" else name, decimal=decimal, **choices)
