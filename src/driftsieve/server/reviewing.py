"""The review page, and the routes that it calls: draw a round of rows, answer each, and save."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response
from starlette.exceptions import HTTPException

from driftsieve.core.config import Config
from driftsieve.model.deciding import known_classes
from driftsieve.review.fixes import apply_fixes
from driftsieve.review.sheet import picture
from driftsieve.server.limits import json_body, parsed
from driftsieve.server.live import LiveService
from driftsieve.server.rounds import Drawn, Round, Rounds
from driftsieve.server.rows import SOURCE, as_table
from driftsieve.server.templates import page
from driftsieve.server.work import Lanes, run_in, with_warnings

ROUND_ROWS = 25
"""A few minutes' work. A drawn row is offered only once, so few should be left with a reviewer who stops."""
MAX_ROUNDS = 100
"""It bounds the file of rounds, which every answer rewrites."""
SHOWN_LENGTH = 20_000
ESTIMATES = (
    "noise_rate", "noise_interval", "clean_accuracy", "clean_accuracy_interval", "reviewed_rows",
    "estimates_from_reviews", "noise_is_clear",
)  # fmt: skip

Reviewer = Annotated[str, Query(pattern=r"^\w{8,64}$")]
"""A random name that the browser keeps."""


class Answer(Config):
    """With neither a label nor a skip, it takes an answer back."""

    ticket: str
    reviewed: str | None = None
    skipped: bool = False


class Reviewing:
    def __init__(self, service: LiveService, lanes: Lanes, title: str, read_only: bool, pixels: int) -> None:
        self.service, self.lanes, self.rounds = service, lanes, Rounds(service.folder.path)
        self.values = {"title": title, "read_only": read_only, "pixels": pixels}

    def add_routes(self, app: FastAPI) -> None:
        app.get("/review", include_in_schema=False)(self.page)
        app.get("/review/picture", include_in_schema=False)(self.picture)
        for route in (self.draw, self.answer, self.save, self.discard):
            app.post(f"/review/{route.__name__}", include_in_schema=False)(route)

    async def page(self) -> Response:
        return page("review", 200, **self.values)

    async def picture(self, ticket: str, column: str) -> Response:
        if not (jpeg := await run_in(self.lanes.reading, picture, self.service.snapshot(), ticket, column)):
            raise HTTPException(404, "The model keeps no picture of that row.")
        return Response(jpeg, media_type="image/jpeg")

    async def draw(self, reviewer: Reviewer) -> Response:
        """The reviewer's round, which is drawn if there is none. Only that waits for other writers."""
        has_round = reviewer in await run_in(self.lanes.reading, self.rounds.read)
        return await run_in(
            self.lanes.reading if has_round else self.lanes.writing, with_warnings, self._draw, reviewer
        )

    def _draw(self, reviewer: str) -> dict[str, Any]:
        with self.rounds.changing(reviewer) as (own, idle):
            for other in idle:
                if not own.rows:
                    own.rows = [row for row in other.rows if row.is_open]
                    other.rows = [row for row in other.rows if row.reviewed is not None]
        if not own.rows:
            if len(self.rounds.read()) >= MAX_ROUNDS:
                raise HTTPException(
                    409, f"{MAX_ROUNDS} rounds are under way. Save one, or wait until one is a day old."
                )
            drawn = _drawn(self.service.review(ROUND_ROWS))
            with self.rounds.changing(reviewer) as (own, _):
                own.rows += drawn
        return self._shown(own)

    def _shown(self, own: Round) -> dict[str, Any]:
        model = self.service.snapshot()
        classes = [str(model.classes.labels[index]) for index in model.classes.sorted_order()]
        return {"rows": [row.model_dump() for row in own.rows], "classes": classes, "kinds": model.encoder.kinds}

    async def answer(self, reviewer: Reviewer, request: Request) -> Response:
        return await run_in(self.lanes.reading, with_warnings, self._answer, reviewer, await json_body(request))

    def _answer(self, reviewer: str, body: bytes) -> dict[str, Any]:
        answer = Answer.parse(parsed(body), SOURCE)
        if answer.reviewed is not None:
            known_classes(self.service.snapshot(), [answer.reviewed], "The answer")
        with self.rounds.changing(reviewer) as (own, _):
            if (row := next((row for row in own.rows if row.ticket == answer.ticket), None)) is None:
                raise HTTPException(409, "This row has been saved or passed on meanwhile. Reload the page.")
            row.reviewed, row.skipped = answer.reviewed, answer.skipped and answer.reviewed is None
        return {}

    async def save(self, reviewer: Reviewer) -> Response:
        return await run_in(self.lanes.writing, with_warnings, self._save, reviewer)

    def _save(self, reviewer: str) -> dict[str, Any]:
        """The commit comes first. If the server stops before the round is stored, saving again changes nothing."""
        with self.rounds.changing(reviewer) as (own, idle):
            done = [row for each in (own, *idle) for row in each.rows if not row.is_open]
        before, outcome = self._estimates(), self._correct([row for row in done if row.reviewed is not None])
        with self.rounds.changing(reviewer) as (own, idle):
            for each in (own, *idle):
                each.rows = [row for row in each.rows if row not in done]
        return self._shown(own) | {"before": before, "after": self._estimates(), "outcome": outcome}

    def _correct(self, rows: Sequence[Drawn]) -> dict[str, int]:
        if not rows:
            return {}
        with self.service.transaction(files=["the review page"]) as model:
            sheet = [{"ticket": row.ticket, "reviewed": row.reviewed} for row in rows]
            return asdict(apply_fixes(model, as_table(model, sheet), None, None)[0])

    def _estimates(self) -> dict[str, Any]:
        status = self.service.status()
        return {name: status[name] for name in ESTIMATES}

    async def discard(self, reviewer: Reviewer) -> Response:
        return await run_in(self.lanes.reading, with_warnings, self._discard, reviewer)

    def _discard(self, reviewer: str) -> dict[str, Any]:
        """For a round that cannot be saved."""
        with self.rounds.changing(reviewer) as (own, _):
            own.rows = []
        return {}


def _drawn(sheet: dict[str, list[Any]]) -> list[Drawn]:
    rows = [
        {name: None if cell is None else str(cell)[:SHOWN_LENGTH] for name, cell in zip(sheet, cells, strict=True)}
        for cells in zip(*sheet.values(), strict=True)
    ]
    named = ("ticket", "id", "given", "suggested", "reviewed")
    return [
        Drawn(
            ticket=row["ticket"] or "", id=row["id"] or "", given=row["given"], suggested=row["suggested"],
            cells={name: cell for name, cell in row.items() if name not in named},
        )
        for row in rows
    ]  # fmt: skip
