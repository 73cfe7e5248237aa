"""Python's operations on Unicode text, in an ONNX graph. ONNX's own know only ASCII."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np

from driftsieve.ops.graph import Value

LAST_CHANGED = 0x30000
"""No character from here on has a case, a decomposition or a combining class."""
WHITESPACE = "".join(character for character in map(chr, range(0x3001)) if character.isspace())
HANGUL = range(0xAC00, 0xD7A4)
_ACROSS = np.array(1)


def text(value: str | list[str]) -> np.ndarray:
    return np.array(value, object)


def matches(cells: Value, pattern: str) -> Value:
    """`re.fullmatch`, in the syntax of RE2."""
    return cells("RegexFullMatch", pattern=pattern)


def joined(*parts: Value) -> Value:
    return reduce(lambda first, second: first("StringConcat", second), parts)


def looked_up(cells: Value, table: Mapping[str, str]) -> Value:
    """The table's value for each cell, or the empty text."""
    return cells(
        "LabelEncoder",
        domain="ai.onnx.ml",
        keys_strings=list(table),
        values_strings=list(table.values()),
        default_string="",
    )


def translated(cells: Value, table: Mapping[str, str]) -> Value:
    """The table's value for each cell, or the cell itself."""
    found = looked_up(cells, table)
    return found("Equal", text("")).where(cells, found)


def hashed(cells: Value, seed: int) -> Value:
    """As `mmh3.hash(cell, seed, signed=False)`."""
    return cells("MurmurHash3", domain="com.microsoft", seed=seed, positive=1).cast(np.int64)


def for_distinct(cells: Value, change: Callable[[Value], Value]) -> Value:
    """Apply a costly change once to each distinct cell of a vector."""
    graph = cells.graph
    distinct, _, places = graph.nodes("Unique", [cells], 3, sorted=0)
    with_filler = graph("Concat", distinct, text(["a"]), axis=0)  # so that no matrix of characters has width 0
    return change(with_filler)("Gather", places)


@dataclass(frozen=True)
class Characters:
    """Texts as a matrix, with a row for each text and a cell for each character. Empty cells pad a row's end."""

    cells: Value

    @classmethod
    def of(cls, texts: Value) -> "Characters":
        """From a vector of texts, or from a matrix whose rows are to be joined."""
        split = texts("Tokenizer", domain="com.microsoft", mark=0, mincharnum=1, pad_value="", separators=[""])
        characters = cls(split.reshape(0, -1))
        return characters.kept(characters.present)

    @property
    def present(self) -> Value:
        return ~self.cells("Equal", text(""))

    @property
    def lengths(self) -> Value:
        """Shaped (texts, 1)."""
        return self.present.cast(np.int64).sum(1, keepdims=True)

    def among(self, characters: Iterable[str]) -> Value:
        return ~looked_up(self.cells, dict.fromkeys(characters, "yes"))("Equal", text(""))

    def kept(self, mask: Value) -> "Characters":
        mask = mask & self.present
        width = mask.cast(np.int64).sum(1)("ReduceMax")
        return Characters(mask.where(self.cells, text("")))._sorted((~mask).cast(np.int64), width)

    def _sorted(self, keys: Value, width: Value) -> "Characters":
        """The first `width` cells by their keys. Those with equal keys keep their order."""
        order = self.cells.graph.nodes("TopK", [keys, width], 2, largest=0)[1]
        return Characters(self.cells("GatherElements", order, axis=1))

    def stripped(self) -> "Characters":
        solid = self.present & ~self.among(WHITESPACE)
        return self.kept(any_so_far(solid) & any_to_come(solid))

    def mapped(self, change: Callable[[str], str]) -> Value:
        """The cells, each under a function that may give several characters for one."""
        return translated(self.cells, _changes(change))

    def lowered(self) -> "Characters":
        """`str.lower`, which spells a sigma otherwise at the end of a word."""
        cased = matches(self.cells, r"[\p{Lu}\p{Ll}\p{Lt}]")
        is_final = self.among("Σ") & shifted(cased, 1) & ~shifted(cased, -1)
        return Characters.of(is_final.where(text("ς"), self.mapped(str.lower)))

    def joined(self) -> Value:
        return self.cells.graph.fold(_append_next, [self._blanks()], [self.cells])[0]

    def _blanks(self) -> Value:
        return self.cells.graph("Expand", text(""), self.cells("Shape", end=1))

    def _combining_classes(self) -> Value:
        classes = _combining_classes()
        return self.cells(
            "LabelEncoder",
            domain="ai.onnx.ml",
            keys_strings=list(classes),
            values_int64s=list(classes.values()),
            default_int64=0,
        )

    def composed(self) -> Value:
        """The texts in Unicode's form NFC: decompose, order each letter's marks, and compose (Annex 15)."""
        apart = Characters.of(self.mapped(_decomposed))
        classes = apart._combining_classes()
        letters = classes("Equal", 0).cast(np.int64)("CumSum", _ACROSS)
        ordered = apart._sorted(letters * 256 + classes, apart.cells("Shape", start=1))
        classes = ordered._combining_classes()
        blanks = ordered._blanks()
        start = [blanks, blanks, blanks, classes.sum(1) * 0 + -1]
        done, letter, marks, _ = self.cells.graph.fold(_compose_next, start, [ordered.cells, classes])
        return joined(done, letter, marks)


def _append_next(done: Value, cell: Value) -> list[Value]:
    # ONNX Runtime's StringConcat appends to whatever its output holds, so it must not write a loop's state itself.
    return [cell("Equal", text("")).where(done, joined(done, cell))]


def _compose_next(done: Value, letter: Value, marks: Value, last: Value, cell: Value, own: Value) -> list[Value]:
    """`marks` follow the latest `letter` and could not join it. `last` is the class of the last of them, or -1."""
    composite = looked_up(joined(letter, cell), _composites())
    joins = ~composite("Equal", text("")) & (own > last)
    starts = ~joins & own("Equal", 0)
    return [
        starts.where(joined(done, letter, marks), done),
        joins.where(composite, starts.where(cell, letter)),
        joins.where(marks, starts.where(text(""), joined(marks, cell))),
        joins.where(last, starts.where(-1, own)),
    ]


def any_so_far(mask: Value) -> Value:
    """Whether a cell or one before it in its row is marked."""
    return mask.cast(np.int64)("CumSum", _ACROSS) > 0


def any_to_come(mask: Value) -> Value:
    """Whether a cell or one after it in its row is marked."""
    return mask.cast(np.int64)("CumSum", _ACROSS, reverse=1) > 0


def shifted(mask: Value, places: int) -> Value:
    """Moved to the right within each row."""
    padded = mask.cast(np.int64)("Pad", np.array([0, max(places, 0), 0, max(-places, 0)]))
    return padded("Pad", np.array([0, min(places, 0), 0, min(-places, 0)])) > 0


def _decomposed(character: str) -> str:
    """Korean syllables stay whole: no mark goes between their parts, and they would be most of the table."""
    return character if ord(character) in HANGUL else unicodedata.normalize("NFD", character)


@cache
def _changes(change: Callable[[str], str]) -> dict[str, str]:
    characters = map(chr, range(LAST_CHANGED))
    return {character: change(character) for character in characters if change(character) != character}


@cache
def _combining_classes() -> dict[str, int]:
    characters = map(chr, range(LAST_CHANGED))
    return {mark: unicodedata.combining(mark) for mark in characters if unicodedata.combining(mark)}


@cache
def _composites() -> dict[str, str]:
    """From a letter and the mark after it to the one character that they make."""
    found = {}
    for character in map(chr, range(LAST_CHANGED)):
        parts = unicodedata.normalize("NFD", character)
        if len(parts) > 1 and unicodedata.is_normalized("NFC", character):
            found[unicodedata.normalize("NFC", parts[:-1]) + parts[-1]] = character
    return found
