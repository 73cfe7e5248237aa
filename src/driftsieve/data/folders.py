"""Which files of a folder are read, and in what order."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

TABLE_NAME = re.compile(
    r"\.(?:[ct]sv|psv|tab|data|jsonl?|ndjson|parquet|pq|xlsx?|arff|np[yz])(?:\.(?:gz|bz2|xz))?$", re.I
)
PLAIN_TEXT_NAME = re.compile(r"\.(?:txt|dat)(?:\.(?:gz|bz2|xz))?$|^(?:part-|\d+_\d+$)", re.I)
"""Files that are taken for tables only where there are no others."""
_HOUSEKEEPING = re.compile(
    r"\.|~\$|__MACOSX$|_(?:SUCCESS|temporary|(?:common_)?metadata|delta_log)$|Thumbs\.db$|desktop\.ini$"
)
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def files_under(folder: Path) -> list[Path]:
    """The files in a folder and below it, but for hidden ones and those that other programs keep for themselves."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not _HOUSEKEEPING.match(name)]
        found += [Path(parent, name) for name in names if not _HOUSEKEEPING.match(name)]
    return found


def tables_among(files: list[Path]) -> list[Path]:
    """In the order of their paths, with numbers by value: `day2` comes before `day10`."""

    def key(path: Path) -> list[list[str | int]]:
        pieces = (re.split(r"(\d+)", part.casefold()) for part in path.parts)
        return [[int(piece) if index % 2 else piece for index, piece in enumerate(part)] for part in pieces]

    found = ([path for path in files if pattern.search(path.name)] for pattern in (TABLE_NAME, PLAIN_TEXT_NAME))
    return sorted(sorted(next(filter(None, found), [])), key=key)


def partition_values(folders: Iterable[str]) -> dict[str, str | None]:
    """From folders named `key=value`."""
    pairs = (name.partition("=") for name in folders)
    return {
        unquote(key): None if value == _NO_VALUE else unquote(value) for key, equals, value in pairs if key and equals
    }
