"""Which commits a folder keeps."""

from collections import Counter
from collections.abc import Mapping

from driftsieve.store.commit import Kind

KEPT_COMMITS = 20
"""By default: one a day for a fortnight, and some corrections between them."""


def kept_commits(kinds: Mapping[int, Kind], keep: int) -> set[int]:
    """The last `keep` changes, and among them the last `keep` of the server's requests and of the draws.

    Those two come by the dozen, so they are counted apart and never cost the way back from a change. For the same
    reason the last request before each change stays. Nothing before an erasure does.
    """
    kept: set[int] = set()
    counts = Counter[Kind]()
    precedes_change = False
    for number in sorted(kinds, reverse=True):
        kind = kinds[number]
        counts[kind] += 1
        if counts[kind] <= keep or (kind == "request" and precedes_change):
            kept.add(number)
        if kind == "erasure" or counts["change"] == keep:
            break
        if kind != "draw":
            precedes_change = kind == "change"
    return kept
