"""When a commit was written and what it follows, so that commits of different histories can be told apart."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime


@dataclass(frozen=True)
class Lineage:
    id: str
    time: str | None = None
    """ISO 8601, in UTC. Format 1 recorded neither this nor the two fields below."""
    root: str | None = None
    """The id of the first commit that recorded a lineage in the folder."""
    earlier: dict[str, str] = field(default_factory=dict)
    """The ids, by number, of the commits that the folder held when this one was written."""

    @classmethod
    def after(cls, kept: Mapping[int, "Lineage"]) -> "Lineage":
        """For a new commit that follows the `kept` ones."""
        own = secrets.token_hex(8)
        root = kept[max(kept)].root if kept else None
        earlier = {str(number): commit.id for number, commit in kept.items()}
        return cls(own, datetime.now(UTC).isoformat(timespec="microseconds"), root or own, earlier)

    def follows(self, number: int, other: "Lineage") -> bool:
        """Whether the lower-numbered commit `other` can belong to this one's history."""
        if str(number) in self.earlier:
            return self.earlier[str(number)] == other.id
        return other.root in (self.root, None)

    def is_newer_than(self, other: "Lineage") -> bool:
        return (self.time or "") > (other.time or "")
