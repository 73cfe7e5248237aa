"""`Category.spelling` in ONNX, so that every way to write a value gets the model's answer."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

from driftsieve.core.labels import FINAL_STOPS, INVISIBLE
from driftsieve.data.cells import GAPS
from driftsieve.encoders.category import BOOLEAN_SPELLINGS, Boolean, Category
from driftsieve.ops.graph import Graph, Value
from driftsieve.ops.graph_text import (
    WHITESPACE,
    Characters,
    any_to_come,
    for_distinct,
    matches,
    shifted,
    text,
    translated,
)

_ASCII_WORDS = r"[!-~]+(?: [!-~]+)*"
_NEEDS_MORE_THAN_LOWERING = rf".|.*(?:[{re.escape(FINAL_STOPS)}]|[.,]0+)"
_WHOLE_WITH_ZEROS = r"-?(?:0|[1-9]\p{Nd}*)[.,]0+"


def category_inputs(graph: Graph, columns: Sequence[Category], given: dict[str, Value]) -> dict[str, Value]:
    """Each column's cells as `parse` gives them. The columns are spelt together, since the tables are large."""
    found = {}
    for tidies in (True, False):
        alike = [column for column in columns if column.ignores_stray_marks == tidies]
        if alike:
            together = graph("Concat", *(given[column.name] for column in alike), axis=0)
            parts = graph.nodes("Split", [spelt(together, tidies)], len(alike), num_outputs=len(alike))
            for column, part in zip(alike, parts, strict=True):
                found[column.name] = _with_own_words(column, given[column.name], part)
    return found


def spelt(cells: Value, tidies: bool = True) -> Value:
    """`caseless(tidied(cell))` for a vector. Most cells need only lower case, which is many times faster."""
    is_plain = matches(cells, _ASCII_WORDS) & ~matches(cells, _NEEDS_MORE_THAN_LOWERING)
    plain = is_plain.where(cells, text("a"))("StringNormalizer", case_change_action="LOWER", locale="C")
    others = for_distinct(is_plain.where(text(""), cells), partial(_spelt_in_full, tidies=tidies))
    return is_plain.where(plain, others)


def lowered(cells: Value) -> Value:
    """As a column of numbers reads its words."""
    return for_distinct(cells, lambda texts: Characters.of(texts).stripped().lowered().joined())


def _spelt_in_full(texts: Value, tidies: bool) -> Value:
    characters = _tidied(Characters.of(texts)) if tidies else Characters.of(texts).stripped()
    folded = (characters.lengths > 1).where(characters.mapped(str.casefold), characters.cells)
    composed = Characters.of(folded).composed()
    whole = composed
    for mark in ".,":
        whole = whole.graph.nodes("StringSplit", [whole], 2, delimiter=mark, maxsplit=1)[0].columns(0)
    return matches(composed, _WHOLE_WITH_ZEROS).where(whole, composed)


def _tidied(characters: Characters) -> Characters:
    characters = characters.kept(~characters.among(INVISIBLE)).stripped()
    spaces = characters.among(WHITESPACE)
    characters = Characters(spaces.where(text(" "), characters.cells)).kept(~(spaces & shifted(spaces, 1)))
    before_stops = any_to_come(characters.present & ~characters.among(FINAL_STOPS))
    has_only_stops = ~before_stops.columns([0])
    return characters.kept(before_stops("Or", has_only_stops))


def _with_own_words(column: Category, given: Value, cells: Value) -> Value:
    cells = _is_any(given, set(GAPS) - set(column.answers)).where(text(""), cells)
    for answer in column.answers:
        cells = _is_any(given, [answer]).where(text(answer), cells)
    if isinstance(column, Boolean):
        capitals = {word.upper(): value for word, value in BOOLEAN_SPELLINGS.items() if len(word) == 1}
        cells = translated(cells, BOOLEAN_SPELLINGS | capitals)
    return cells


def _is_any(cells: Value, words: Iterable[str]) -> Value:
    """Whatever their case, and the spaces around them."""
    spaces = "".join(f"\\x{{{ord(space):x}}}" for space in WHITESPACE)
    return matches(cells, f"(?i)[{spaces}]*(?:{'|'.join(map(re.escape, sorted(words)))})[{spaces}]*")
