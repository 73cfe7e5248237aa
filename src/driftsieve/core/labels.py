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
from driftsieve.core.classmap import ClassMap
from driftsieve.core.errors import InputError, quote, warn
from driftsieve.core.state import State, Stateful

MAX_CLASSES = 5000
LEAST_ROWS, OWN_CLASS_SHARE = 20, 0.8
"""A target is pointed out if so many rows have more classes than this share of them."""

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


def _key(label: object) -> str:
    """What tells classes apart. `1,000` may be a thousand, so it is not `1`."""
    text = str(label).strip()
    return text if re.fullmatch(r"-?[1-9]\d{0,2},000", text) else canonical(label)


def _apart(labels: Iterable[Any]) -> list[Any]:
    """With booleans wrapped, since to a dict `True` is 1."""
    labels = list(labels)
    kinds = set(map(type, labels))
    if bool in kinds and kinds - {bool, str, type(None)}:
        return [_Boolean(str(label)) if type(label) is bool else label for label in labels]
    return labels


class _Boolean(str):
    pass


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


def warn_of_odd_target(labels: Sequence[Any], source: str) -> None:
    """For a model's first rows."""
    given = [label for label in labels if label is not None]
    if looks_continuous(labels):
        warn(f"{source}: the target looks like a measurement, and each of its values becomes a class.")
    if len(given) >= LEAST_ROWS and (distinct := len(set(given))) > OWN_CLASS_SHARE * len(given):
        warn(
            f"{source}: nearly every row is its own class ({distinct:,} classes in {len(given):,} rows), so there is "
            "little to learn. Check that the target is the label column."
        )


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
        self._index: dict[str, int] = {}  # every name that a class has had, and -1 for those of a retired one

    def __len__(self) -> int:
        return len(self.labels)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.labels, twin._index = list(self.labels), dict(self._index)
        return twin

    def find(self, labels: Sequence[Any], any_case: bool = False) -> Array:
        """Class indices, and -1 for an empty or unknown label. With `any_case`, it may fit one class but for that."""
        labels = _apart(labels)
        known = {label: self._lookup(label) for label in set(labels)}
        if any_case and (unknown := [label for label, index in known.items() if index < 0 and label is not None]):
            folded: dict[str, int] = {}
            for key, index in self._index.items():
                folded[_folded(key)] = index if folded.get(_folded(key), index) == index else -1
            known |= {label: folded.get(_folded(_key(label)), -1) for label in unknown}
        return np.array([known[label] for label in labels], dtype=np.int64)

    def _lookup(self, label: Any) -> int:
        return -1 if label is None else self._index.get(_key(label), -1)

    def extend(self, labels: Iterable[Any], from_text: bool = False) -> None:
        """Add the classes among `labels` that are new.

        In a text file, a label that differs from a class only in letter case is that class. Codes of one or two
        letters that stand side by side (`a` and `A`, `Aa` and `AA`) are told apart.
        """
        given: dict[str, Any] = {}
        for label in dict.fromkeys(_apart(labels)):
            if label is not None:
                label = label == "True" if isinstance(label, _Boolean) else label
                self._note_merger(label, given.setdefault(_key(label), label))
        folded = {_folded(key): key for key in reversed(self._index)}
        for key, label in given.items():
            if key in self._index:
                continue
            twin = folded.setdefault(_folded(key), key)
            if from_text and twin != key and self._index[twin] >= 0:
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

    def are_retired(self, labels: Sequence[Any]) -> Array:
        if -1 not in self._index.values():
            return np.zeros(len(labels), bool)
        return np.array([label is not None and self._index.get(_key(label)) == -1 for label in labels], bool)

    def revive(self, label: Any) -> None:
        """Let a retired name become a class again."""
        if self.are_retired([label])[0]:
            del self._index[_key(label)]

    def is_name(self, label: Any) -> bool:
        """Whether it is what some class is called now."""
        return (index := self._lookup(label)) >= 0 and _key(self.labels[index]) == _key(label)

    def rename(self, index: int, label: Any, from_text: bool) -> None:
        """Its earlier names still find it."""
        _to_json(label)
        if from_text and type(self.labels[index]) is int and re.fullmatch(r"0|-?[1-9]\d*", str(label)):
            label = int(label)
        self.labels[index], self._index[_key(label)] = label, index
        self.from_text &= from_text

    def remap_classes(self, mapping: ClassMap) -> None:
        """A merged class takes the name of its largest part."""
        self.labels = [self.labels[index] for index in mapping.largest]
        self._index = dict(zip(self._index, mapping.labels(np.array([*self._index.values()])).tolist(), strict=True))

    def _note_merger(self, label: Any, first: Any) -> None:
        """A class that a file spelt may come from Python as a number or a boolean, and the other way round."""
        if first is label and self.is_name(label):  # a former name is no misspelling
            first = self.labels[self._lookup(label)]
            if not (isinstance(first, str) and isinstance(label, str)) or _folded(first) == _folded(label):
                return
        if isinstance(first, str) != isinstance(label, str):
            warn(f"The labels {first!r} and {label!r} differ only in type; they are read as one class.")
        elif normalize("NFC", str(first)) != normalize("NFC", str(label)):
            warn(f"The labels {quote(first)} and {quote(label)} differ only in spelling; they are read as one class.")

    def _typed(self) -> list[Any] | None:
        """The booleans or numbers that a text file's labels spell, if each would be found again as such."""
        keys = list(map(_key, self.labels))
        if set(keys) <= {"true", "false"}:
            return [key == "true" for key in keys]
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", str(label)) for label in self.labels):
            return list(map(int, keys))
        is_decimal = all(re.fullmatch(r"-?\d+(?:\.\d+)?", str(label)) for label in self.labels)
        return list(map(float, keys)) if is_decimal and all(_key(float(key)) == key for key in keys) else None

    def as_array(self) -> Array:
        """The labels by class index, in the most specific type that holds them."""
        if self.from_text and (typed := self._typed()) is not None:
            return np.array(typed, None if typed else int)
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
