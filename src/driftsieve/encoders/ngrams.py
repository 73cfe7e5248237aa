"""A text as hashed word and character n-grams, which cover its whole length in any script."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import mmh3
import numpy as np

from driftsieve.core.batch import TERM_SLOTS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_WORD = re.compile(r"[^\s!-/:-@\[-`{-~]+")
"""Anything between spaces and ASCII punctuation. `\\w` would cut words at the vowel signs of Indic scripts."""
_FIRST_UNSPACED = "\u0e00"
"""From Thai on, many scripts put no spaces between words, and one or two characters carry a meaning."""


def _ngrams(text: str) -> set[str]:
    words = _WORD.findall(text.casefold())
    found = {f" {word} " for word in words} | set(map(" ".join, pairwise(words)))
    for word in set(words):
        padded = f" {word} "
        for size in (1, 2) if max(word) >= _FIRST_UNSPACED else (4,):
            found.update(padded[start : start + size] for start in range(len(padded) - size + 1))
    return found


def hashed_ngrams(texts: Sequence[str | None]) -> "csr_array":
    """A row of unit length for each text, with an equal weight for each distinct n-gram."""
    from scipy.sparse import csr_array

    slots = [
        sorted({mmh3.hash(gram.encode(errors="replace")) % TERM_SLOTS for gram in _ngrams(text or "")})
        for text in texts
    ]
    lengths = np.array([len(own) for own in slots], np.int64)
    weights = np.repeat(np.maximum(lengths, 1) ** -0.5, lengths).astype(np.float32)
    flat = np.fromiter((slot for own in slots for slot in own), np.int32)
    return csr_array((weights, flat, np.append(0, lengths.cumsum())), (len(texts), TERM_SLOTS))
