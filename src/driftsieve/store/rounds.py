"""The rows that reviewers hold and their unsaved answers, in one file beside the model's commits."""

import json
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter

from driftsieve.core.errors import ModelError
from driftsieve.data.output import replacing

FILE, LOCK = "review-rounds.json", ".review-rounds.lock"
IDLE_SECONDS = 86_400
"""After a day without a word from its reviewer, a round's open rows go to others, who also save its answers."""


class Drawn(BaseModel):
    ticket: str
    id: str
    given: str | None
    suggested: str | None
    cells: dict[str, str | None]
    reviewed: str | None = None
    skipped: bool = False

    @property
    def is_open(self) -> bool:
        return self.reviewed is None and not self.skipped


class Round(BaseModel):
    rows: list[Drawn] = []
    touched: float = 0.0
    dropped_rows: int = 0
    dropped_answers: int = 0
    """What the round has lost through changes of the model, and its reviewer has not been told of yet."""

    def keep(self, rows: list[Drawn]) -> None:
        """Go on with these rows in place of the present ones, and count what that loses."""
        self.dropped_rows += len(self.rows) - len(rows)
        self.dropped_answers += _answers(self.rows) - _answers(rows)
        self.rows = rows

    @property
    def is_idle(self) -> bool:
        return time.time() - self.touched > IDLE_SECONDS


def _answers(rows: Sequence[Drawn]) -> int:
    return sum(row.reviewed is not None for row in rows)


_BY_REVIEWER = TypeAdapter(dict[str, Round])


class Rounds:
    """A round belongs to one reviewer, and a row to one round. Several servers may share the file."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE

    def read(self) -> dict[str, Round]:
        try:
            return _BY_REVIEWER.validate_python(json.loads(self.path.read_bytes()))
        except FileNotFoundError:
            return {}
        except ValueError:
            raise ModelError(
                f"{self.path} is damaged. Delete it: only unsaved answers are lost, and the model is not affected."
            ) from None

    @contextmanager
    def changing(self, reviewer: str) -> Iterator[tuple[Round, Sequence[Round]]]:
        """The reviewer's round and the others, which are stored if the block ends well."""
        with self._locked() as rounds:
            own = rounds.setdefault(reviewer, Round())
            own.touched = time.time()
            yield own, [other for other in rounds.values() if other is not own]

    def keep_only(self, tickets: Collection[str]) -> None:
        """Drop all other rows, with their cells and answers."""
        if self.path.exists():
            with self._locked() as rounds:
                for each in rounds.values():
                    each.keep([row for row in each.rows if row.ticket in tickets])

    @contextmanager
    def _locked(self) -> Iterator[dict[str, Round]]:
        mode = self.path.parent.stat().st_mode & 0o666  # whoever may read the model may read its rounds
        with FileLock(self.path.with_name(LOCK), mode=mode):
            rounds = self.read()
            yield rounds
            kept = {name: each.model_dump() for name, each in rounds.items() if each.rows or each.dropped_answers}
            with replacing(self.path) as scratch:
                scratch.write_text(json.dumps(kept))
            self.path.chmod(mode)
