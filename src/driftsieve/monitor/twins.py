"""Classes whose names differ as if by a typo: `spam.` and `spam`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from unicodedata import combining, normalize

LETTERS = range(4, 65)
"""The lengths of names in which a typo is sought. Shorter ones, such as `cat` and `car`, are most often different."""


def _bare(label: Any) -> str:
    """Without case, accents, spaces and stray punctuation. Signs that belong to a name, as in `A+` or `-1.5`, stay."""
    text = "".join(char for char in normalize("NFKD", str(label)).casefold() if not combining(char))
    return re.sub(r"""[\s_,;:!?'"`()\[\]\u200b-\u200f\ufeff]|\.(?!\d)|(?<=[^\W\d])-(?=\w)""", "", text)


def _is_typo(first: str, second: str) -> bool:
    """One letter was dropped, added or changed, or two changed places. Digits and signs tell classes apart."""
    start = next((at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), None)
    start = min(len(first), len(second)) if start is None else start
    first, second = first[start:], second[start:]
    if not (first[:1] + second[:1]).isalpha():
        return False
    is_changed = first[1:] == second[1:] and start > 0 and len(first) > 1  # unlike `type a` and `type b`
    is_turned = first[:2] == second[1::-1] and first[2:] == second[2:]
    return first[1:] == second or second[1:] == first or is_changed or is_turned


def _shortened(name: str) -> list[str]:
    """The name, whole and without each of its letters. Two names that differ by a typo have one of these in common."""
    if len(name) not in LETTERS:
        return []
    return [name, *(name[:at] + name[at + 1 :] for at, char in enumerate(name) if char.isalpha())]


def near_twins(labels: Sequence[Any], new: Sequence[int], known: Sequence[int]) -> dict[int, int]:
    """For each `new` class that has one, the `known` class that it looks like. Both are positions in `labels`."""
    earlier, alike, twins = {_bare(labels[index]): index for index in reversed(known) if new}, defaultdict(list), {}
    for name in earlier:
        for short in _shortened(name):
            alike[short].append(name)
    for index in new:
        if (bare := _bare(labels[index])) not in earlier:
            close = (name for short in _shortened(bare) for name in alike.get(short, ()))
            bare = next((name for name in close if _is_typo(bare, name)), bare)
        if bare and bare in earlier:
            twins[index] = earlier[bare]
    return twins
