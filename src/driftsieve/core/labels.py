"""The append-only map between users' labels and class indices."""

import copy
import datetime
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, quote, warn
from driftsieve.core.state import State, Stateful

MAX_CLASSES = 5000

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:[.,]0+)?")

# Labels that JSON lacks, as (type, to text, from text). A datetime is also a date, so it comes first.
_CODECS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def canonical(value: object) -> str:
    """One spelling for `1`, `1.0` and `" 1"`, and for `True` and `"TRUE"`. Leading zeros are kept."""
    text = normalize("NFC", str(value).strip())
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def _folded(key: str) -> str:
    """Without case, and with full-width letters as plain ones."""
    return re.sub("[\uff01-\uff5e]", lambda wide: normalize("NFKC", wide[0]), key).casefold()


def looks_continuous(labels: Sequence[Any]) -> bool:
    """Whether the labels are numbers with too many values to be classes."""
    distinct = {canonical(label) for label in set(labels) if label is not None}
    if not all(re.fullmatch(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?", text) for text in distinct):
        return False
    fractions = sum(not text.lstrip("-+").isdigit() for text in distinct)
    return fractions > 12 or len(distinct) > max(len(labels) // 2, 30)


def _to_json(label: Any) -> Any:
    if isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [_to_json(part) for part in label]
    for name, (kind, encode, _) in _CODECS.items():
        if isinstance(label, kind):
            return {name: encode(label)}
    raise InputError(
        f"Unknown label type: {quote(label)} is a {type(label).__name__}, which cannot be stored. "
        "Use text, numbers, booleans or dates as labels."
    )


def _from_json(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(_from_json(part) for part in stored)
    if isinstance(stored, dict):
        ((name, text),) = stored.items()
        return _CODECS[name][2](text)
    return stored


class Vocabulary(Stateful):
    """Classes in order of arrival, each under the label that it was first given."""

    def __init__(self) -> None:
        self.labels: list[Any] = []
        self.from_text = True  # every label came from a text file, which has no types
        self._index: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.labels, twin._index = list(self.labels), dict(self._index)
        return twin

    def find(self, labels: Sequence[Any]) -> Array:
        """Class indices, and -1 for an empty or unknown label."""
        known = {label: self._lookup(label) for label in set(labels)}
        return np.array([known[label] for label in labels], dtype=np.int64)

    def _lookup(self, label: Any) -> int:
        return -1 if label is None else self._index.get(canonical(label), -1)

    def extend(self, labels: Iterable[Any], from_text: bool = False) -> None:
        """Add the classes among `labels` that are new.

        In a text file, a label that differs from a class only in letter case is that class. Codes of one or two
        letters that stand side by side (`a` and `A`, `Aa` and `AA`) are told apart.
        """
        given = {canonical(label): label for label in reversed(dict.fromkeys(labels)) if label is not None}
        folded = {_folded(key): key for key in reversed(self._index)}
        for key, label in reversed(given.items()):
            if key in self._index:
                continue
            twin = folded.setdefault(_folded(key), key)
            if from_text and twin != key:
                same = len(key) > 2 or twin not in given or key.casefold() == "no"
                verdict = "one class" if same else "two classes"
                warn(f"The labels {quote(twin)} and {quote(key)} differ only in case; they are read as {verdict}.")
                if same:
                    self._index[key] = self._index[twin]
                    continue
            if len(self) == MAX_CLASSES:
                raise InputError(
                    f"There are more than {MAX_CLASSES} classes. Check that the target is the label column."
                )
            _to_json(label)
            self._index[key] = len(self)
            self.labels.append(label)
            self.from_text &= from_text

    def as_array(self) -> Array:
        """The labels by class index, in the most specific type that holds them."""
        if self.from_text and all(re.fullmatch(r"0|-?[1-9]\d{0,17}", str(label)) for label in self.labels):
            return np.array([int(label) for label in self.labels])
        kinds = {type(label) for label in self.labels}
        if kinds in ({str}, {bool}) or kinds <= {int, float}:
            return np.array(self.labels)
        return np.fromiter(self.labels, dtype=object, count=len(self))

    def sorted_order(self) -> Array:
        """Class indices in the order of their labels."""
        try:
            return np.argsort(self.as_array(), kind="stable")
        except TypeError:
            return np.argsort([str(label) for label in self.labels], kind="stable")

    def state(self) -> State:
        return {
            "labels": [_to_json(label) for label in self.labels],
            "spellings": [[key, index] for key, index in self._index.items()],
            "from_text": self.from_text,
        }

    def restore(self, state: State) -> None:
        self.labels = [_from_json(label) for label in state["labels"]]
        self._index = dict(state["spellings"])
        self.from_text = state["from_text"]
