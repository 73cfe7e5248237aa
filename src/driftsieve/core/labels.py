"""The append-only map between users' labels and class indices."""

import copy
import datetime
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.classmap import ClassMap
from driftsieve.core.errors import InputError, listing, quote, warn
from driftsieve.core.state import State, Stateful

MAX_CLASSES = 5000
LEAST_ROWS, OWN_CLASS_SHARE = 20, 0.8
"""A target is pointed out if so many rows have more classes than this share of them."""
SOLE_SHARE = 0.9
"""Rows are of one class if so many of their labels are. The others may have been edited."""

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:[.,]0+)?")
INVISIBLE = "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
"""The soft hyphen, marks of no width, and marks of direction."""
FINAL_STOPS = ".,;。 "
_WITHOUT_INVISIBLE = str.maketrans("", "", INVISIBLE)
NO_LABEL = {"NA", "na", "N/A", "n/a", "<NA>", "NULL", "Null", "null", "\\N", "NAN", "NaN", "nan", "NaT", "?"}
NO_LABEL |= {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!"}
"""What programs write for a missing value. `None`, `-` and `Na` are left out, since they are often real classes."""
SHORT_CODE = 2
"""The most letters of a code in which case may matter, as in the genotypes `Aa` and `AA`."""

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


def tidied(text: str) -> str:
    """Without what typing and pasting add to a label or a category: invisible marks, odd spaces and a final stop."""
    if text.isalnum():
        return text
    text = " ".join(text.translate(_WITHOUT_INVISIBLE).split())
    return text.rstrip(FINAL_STOPS) or text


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


def _tidy_key(key: str) -> str:
    """With full-width letters as plain ones too."""
    return _key(tidied(re.sub("[\uff01-\uff5e]", lambda wide: normalize("NFKC", wide[0]), key)))


def _folded(key: str) -> str:
    return _tidy_key(key).casefold()


class _Spellings:
    """Finds the known key that another differs from only in stray marks or, failing that, in case."""

    def __init__(self, index: dict[str, int]) -> None:
        self.index = index
        self.tidy: dict[str, str] = {}
        self.folded: dict[str, list[str]] = {}
        for key in index:
            self.add(key)

    def add(self, key: str) -> None:
        self.tidy.setdefault(_tidy_key(key), key)
        self.folded.setdefault(_folded(key), []).append(key)

    def twin(self, key: str) -> str | None:
        """None if it fits no class, or several."""
        if _tidy_key(key) in self.tidy:
            return self.tidy[_tidy_key(key)]
        alike = self.folded.get(_folded(key), [])
        return alike[0] if len({self.index[own] for own in alike}) == 1 else None


def _are_two_codes(first: str, second: str) -> bool:
    """For keys that stand side by side and differ at most in case and stray marks."""
    return len(_tidy_key(first)) <= SHORT_CODE and _tidy_key(first) != _tidy_key(second) and _folded(first) != "no"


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


def label_to_json(label: Any) -> Any:
    if isinstance(label, str | int | float):
        return label
    if isinstance(label, tuple):
        return [label_to_json(part) for part in label]
    for name, (kind, encode, _) in _CODECS.items():
        if isinstance(label, kind):
            return {name: encode(label)}
    raise InputError(
        f"Unknown label type: {quote(label)} is a {type(label).__name__}, which cannot be stored. "
        "Use text, numbers, booleans or dates as labels."
    )


def label_from_json(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(label_from_json(part) for part in stored)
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

    def stated(self, labels: Sequence[Any], source: str | None = None) -> list[Any]:
        """With None for `NA`, `NULL` and their like, unless they are classes. A warning counts those of a `source`."""
        texts = (label for label in set(labels) if isinstance(label, str))
        marks = {text for text in texts if tidied(text) in NO_LABEL or not tidied(text)}
        marks = {mark for mark in marks if self._lookup(mark) < 0}
        if not marks:
            return list(labels)
        counts = Counter(label for label in labels if label in marks)
        if source:
            warn(
                f"{source}: {listing(counts)} is read as no label, in {counts.total():,} of {len(labels):,} rows. "
                "If it is a class, declare it with --class (classes= in Python)."
            )
        return [None if label in marks else label for label in labels]

    def find(self, labels: Sequence[Any]) -> Array:
        """Class indices, and -1 for an empty or unknown label. A label may be spelt as `extend` allows."""
        labels = _apart(labels)
        known = {label: self._index[key] for label, key in self._keys(labels).items()}
        return np.array([known.get(label, -1) for label in labels], dtype=np.int64)

    def _keys(self, labels: Iterable[Any]) -> dict[Any, str]:
        """The key in the index of each label that has one."""
        keys = {label: _key(label) for label in set(labels) if label is not None}
        if all(key in self._index for key in keys.values()):
            return keys
        spellings = _Spellings(self._index)
        found = {label: key if key in self._index else spellings.twin(key) for label, key in keys.items()}
        return {label: key for label, key in found.items() if key is not None}

    def _lookup(self, label: Any) -> int:
        return -1 if label is None else self._index.get(_key(label), -1)

    def extend(self, labels: Iterable[Any], from_text: bool = False) -> None:
        """Add the classes among `labels` that are new.

        A label that differs from a class only in case or in stray marks (see `tidied`) is that class. Short codes that
        stand side by side (`a` and `A`, `Aa` and `AA`) are told apart.
        """
        labels = list(labels)
        given = self._by_key(labels)
        if given.keys() <= self._index.keys():
            return
        counts = Counter(map(_key, _apart(labels)))
        alike = defaultdict(list)
        for key in given:
            if key not in self._index:
                alike[_folded(key)].append(key)
        spellings = _Spellings(self._index)
        for keys in alike.values():
            # A new class takes the name that is tidy, and then the commonest.
            for key in sorted(keys, key=lambda key: (key != _tidy_key(key), -counts[key])):
                twin = spellings.twin(key)
                if twin is None or not self._join(key, twin, twin in given):
                    self._add(given[key], from_text)
                spellings.add(key)

    def declare(self, labels: Iterable[Any], from_text: bool = False) -> None:
        """Add these classes as they are spelt, even if they look like others or like no label."""
        for key, label in self._by_key(labels).items():
            if key not in self._index:
                self._add(label, from_text)

    def _by_key(self, labels: Iterable[Any]) -> dict[str, Any]:
        """The first label of each key."""
        given: dict[str, Any] = {}
        for label in dict.fromkeys(_apart(labels)):
            if label is not None:
                label = label == "True" if isinstance(label, _Boolean) else label
                self._note_merger(label, given.setdefault(_key(label), label))
        return given

    def _join(self, key: str, twin: str, side_by_side: bool) -> bool:
        """Make `key` another name of the class of `twin`, unless the two are different codes."""
        is_same = not (side_by_side and _are_two_codes(key, twin))
        difference = "spelling" if _tidy_key(key) == _tidy_key(twin) else "case"
        verdict = "one class" if is_same else "two classes"
        warn(f"The labels {quote(twin)} and {quote(key)} differ only in {difference}; they are read as {verdict}.")
        if is_same:
            self._index[key] = self._index[twin]
        return is_same

    def _add(self, label: Any, from_text: bool) -> None:
        if len(self) == MAX_CLASSES:
            raise InputError(f"There are more than {MAX_CLASSES} classes. Check that the target is the label column.")
        label_to_json(label)
        self._index[_key(label)] = len(self)
        self.labels.append(label)
        self.from_text &= from_text

    def are_retired(self, labels: Sequence[Any]) -> Array:
        if -1 not in self._index.values():
            return np.zeros(len(labels), bool)
        labels = _apart(labels)
        retired = {label for label, key in self._keys(labels).items() if self._index[key] == -1}
        return np.array([label in retired for label in labels], bool)

    def revive(self, label: Any) -> None:
        """Let a retired name become a class again."""
        folded = _folded(_key(label))
        self._index = {key: index for key, index in self._index.items() if index >= 0 or _folded(key) != folded}

    def is_name(self, label: Any) -> bool:
        """Whether it is what some class is called now."""
        return (index := self._lookup(label)) >= 0 and _key(self.labels[index]) == _key(label)

    def rename(self, index: int, label: Any, from_text: bool) -> None:
        """Its earlier names still find it."""
        label_to_json(label)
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
            if not (isinstance(first, str) and isinstance(label, str)) or first.casefold() == label.casefold():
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
            "labels": [label_to_json(label) for label in self.labels],
            "spellings": [[key, index] for key, index in self._index.items()],
            "from_text": self.from_text,
        }

    def restore(self, state: State) -> None:
        self.labels = [label_from_json(label) for label in state["labels"]]
        self._index = dict(state["spellings"])
        self.from_text = state["from_text"]
