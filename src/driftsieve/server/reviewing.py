"""The review page, and the routes that it calls: draw a round of rows, answer each, and save."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated, Any, NamedTuple

from fastapi import FastAPI, Query, Request, Response
from starlette.exceptions import HTTPException

from driftsieve.core.config import Config
from driftsieve.core.errors import warn
from driftsieve.data.table import fold
from driftsieve.model.deciding import known_classes
from driftsieve.model.model import Model
from driftsieve.model.status import has_point_estimate
from driftsieve.review.sheet import OWN_COLUMNS, drawn_labels, picture
from driftsieve.server.limits import json_body, parsed
from driftsieve.server.live import LiveService
from driftsieve.server.rows import SOURCE, as_table
from driftsieve.server.templates import page
from driftsieve.server.work import Lanes, run_in, with_warnings
from driftsieve.store.rounds import Drawn, Round, Rounds

ROUND_ROWS = 25
"""A few minutes' work. A drawn row is offered only once, so few should be left with a reviewer who stops."""
MAX_ROUNDS = 100
"""It bounds the file of rounds, which every answer rewrites."""
ESTIMATES = {"noise_rate": "noise_interval", "clean_accuracy": "clean_accuracy_interval"}
ANSWERED_ELSEWHERE = "That row's answer was changed in another tab, and stays as it is there."

Reviewer = Annotated[str, Query(pattern=r"^\w{8,64}$")]
"""A random name that the browser keeps."""


class Pixels(NamedTuple):
    """Has the page draw the columns x0, x1, ... as a grey square, above a hint for the reviewer."""

    side: int
    hint: str


class Answer(Config):
    """With neither a label nor a skip, it takes an answer back."""

    ticket: str
    reviewed: str | None = None
    skipped: bool = False
    was_reviewed: str | None = None
    was_skipped: bool = False
    """The answer that the page showed. If the row has another by now, a second tab has given it."""


class Reviewing:
    def __init__(self, service: LiveService, lanes: Lanes, read_only: bool, pixels: Pixels | None) -> None:
        self.service = service
        self.lanes = lanes
        self.rounds = Rounds(service.folder.path)
        self.values = {"title": service.name, "read_only": read_only, "pixels": pixels}

    def add_routes(self, app: FastAPI) -> None:
        app.get("/review", include_in_schema=False)(self.page)
        app.get("/review/picture", include_in_schema=False)(self.picture)
        for route in (self.round, self.draw, self.answer, self.save):
            app.post(f"/review/{route.__name__}", include_in_schema=False)(route)

    async def page(self) -> Response:
        return page("review", 200, **self.values)

    async def picture(self, ticket: str, column: str) -> Response:
        if not (jpeg := await run_in(self.lanes.reading, picture, self.service.snapshot(), ticket, column)):
            raise HTTPException(404, "The model keeps no picture of that row.")
        return Response(jpeg, media_type="image/jpeg")

    async def round(self, reviewer: Reviewer) -> Response:
        """The reviewer's round as it is now, which may be empty."""
        return await run_in(self.lanes.reading, with_warnings, self._round, reviewer)

    def _round(self, reviewer: str) -> dict[str, Any]:
        with self._up_to_date(reviewer) as (own, _):
            return self._shown(own)

    async def draw(self, reviewer: Reviewer) -> Response:
        """The reviewer's round, which is drawn if there is none. Only that waits for other writers."""
        rounds = await run_in(self.lanes.reading, self.rounds.read)
        lane = self.lanes.reading if rounds.get(reviewer, Round()).rows else self.lanes.writing
        return await run_in(lane, with_warnings, self._draw, reviewer)

    @contextmanager
    def _up_to_date(self, reviewer: str) -> Iterator[tuple[Round, Sequence[Round]]]:
        """The reviewer's round and the idle ones, once all rounds agree with the newest commit."""
        with self.rounds.changing(reviewer) as (own, others):
            self.service.refresh()  # within the lock, so that the model knows of every stored round's draw
            if not self.service.problem:
                _follow(self.service.snapshot(), [own, *others])
            _tell_of_losses(own)
            yield own, [other for other in others if other.is_idle]

    def _draw(self, reviewer: str) -> dict[str, Any]:
        with self._up_to_date(reviewer) as (own, idle):
            for other in idle:
                if not own.rows:
                    own.rows = [row for row in other.rows if row.is_open]
                    other.rows = [row for row in other.rows if row.reviewed is not None]
        if not own.rows:
            if sum(bool(each.rows) for each in self.rounds.read().values()) >= MAX_ROUNDS:
                raise HTTPException(
                    409, f"{MAX_ROUNDS} rounds are under way. Save one, or wait until one is a day old."
                )
            drawn = _drawn(self.service.review(ROUND_ROWS), self.service.snapshot())
            with self.rounds.changing(reviewer) as (own, _):
                own.rows += drawn
        return self._shown(own)

    def _shown(self, own: Round) -> dict[str, Any]:
        model = self.service.snapshot()
        classes = [str(model.classes.labels[index]) for index in model.classes.sorted_order()]
        rows = [row.model_dump() for row in own.rows]
        return {"rows": rows, "classes": classes, "kinds": model.encoder.kinds, "commit": model.commit}

    async def answer(self, reviewer: Reviewer, request: Request) -> Response:
        return await run_in(self.lanes.reading, with_warnings, self._answer, reviewer, await json_body(request))

    def _answer(self, reviewer: str, body: bytes) -> dict[str, Any]:
        answer = Answer.parse(parsed(body), SOURCE)
        if answer.reviewed is not None:
            known_classes(self.service.snapshot(), [answer.reviewed], "The answer")
        given = (answer.reviewed, answer.skipped and answer.reviewed is None)
        with self._up_to_date(reviewer) as (own, _):
            row = next((row for row in own.rows if row.ticket == answer.ticket), None)
            if row is None:
                raise HTTPException(409, "That row is no longer in your round, so the answer was not taken.")
            if (row.reviewed, row.skipped) not in (given, (answer.was_reviewed, answer.was_skipped)):
                raise HTTPException(409, ANSWERED_ELSEWHERE)
            row.reviewed, row.skipped = given
            return self._shown(own)

    async def save(self, reviewer: Reviewer) -> Response:
        return await run_in(self.lanes.writing, with_warnings, self._save, reviewer)

    def _save(self, reviewer: str) -> dict[str, Any]:
        """The commit comes first. If the server stops before the round is stored, saving again changes nothing."""
        with self._up_to_date(reviewer) as (own, idle):
            done = [row for each in (own, *idle) for row in each.rows if not row.is_open]
        before, outcome = self._estimates(), self._correct([row for row in done if row.reviewed is not None])
        saved = {(row.ticket, row.reviewed) for row in done}
        with self.rounds.changing(reviewer) as (own, others):
            for each in (own, *others):
                each.rows = [row for row in each.rows if row.is_open or (row.ticket, row.reviewed) not in saved]
        return self._shown(own) | {"before": before, "after": self._estimates(), "outcome": outcome}

    def _correct(self, rows: Sequence[Drawn]) -> dict[str, Any]:
        if not rows:
            return {}
        sheet = [{"ticket": row.ticket, "reviewed": row.reviewed} for row in rows]
        return asdict(self.service.correct(lambda model: as_table(model, sheet), name="the review page"))

    def _estimates(self) -> dict[str, Any]:
        """Where status prints a range alone, the value is left out."""
        status = self.service.status()
        found = {name: status[name] for name in ("reviewed_rows", "estimates_from_reviews", "basis")}
        for name, interval in ESTIMATES.items():
            ends = status[interval]
            found[name] = ends and {
                "ends": ends,
                "value": status[name] if has_point_estimate(status, *ends) else None,
            }
        return found


def _follow(model: Model, rounds: Sequence[Round]) -> None:
    """Give the rows their present labels, and drop those that the model can no longer take back.

    An answer follows its class to a new name, and is taken back if that class is retired.
    """
    labels = drawn_labels(model)
    for each in rounds:
        known = [row for row in each.rows if labels.get(row.ticket, (None, None))[0] is not None]
        answers = model.classes.find([row.reviewed for row in known]).tolist()
        rows = []
        for row, answer in zip(known, answers, strict=True):
            given, suggested = labels[row.ticket]
            now = {
                "given": given,
                "suggested": suggested,
                "reviewed": None if answer < 0 else model.classes.labels[answer],
            }
            rows.append(row.model_copy(update={name: None if own is None else str(own) for name, own in now.items()}))
        each.keep(rows)


def _tell_of_losses(own: Round) -> None:
    if own.dropped_rows:
        warn(
            f"Left out {own.dropped_rows:,} of this round's rows: since the draw, the model has stopped keeping them, "
            "was rolled back, or has retired their class."
        )
    if own.dropped_answers:
        warn(f"{own.dropped_answers:,} of your unsaved answers no longer fit the model, and cannot be saved.")
    own.dropped_rows = own.dropped_answers = 0


def _drawn(sheet: dict[str, list[Any]], model: Model) -> list[Drawn]:
    inputs = {f"row.{name}": name for name in model.encoder.kinds if fold(name) in OWN_COLUMNS}
    rows = []
    for values in zip(*sheet.values(), strict=True):
        row: dict[str, Any] = {
            name: None if cell is None else str(cell) for name, cell in zip(sheet, values, strict=True)
        }
        cells = {inputs.get(name, name): cell for name, cell in row.items() if name not in OWN_COLUMNS}
        rows.append(Drawn(cells=cells, **{name: row[name] for name in OWN_COLUMNS}))
    return rows
