"""The routes that predict, learn and correct."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from starlette.datastructures import Headers, UploadFile

from driftsieve.core.errors import InputError, listing
from driftsieve.data.table import Table, fold
from driftsieve.model.deciding import Decider, Wishes
from driftsieve.model.feeding import row_ids
from driftsieve.model.late import has_only_labels
from driftsieve.model.model import Model
from driftsieve.review.sheet import OWN_COLUMNS, is_sheet
from driftsieve.server import schemas
from driftsieve.server.guards import Access
from driftsieve.server.limits import MAX_ROWS, json_body, parsed
from driftsieve.server.live import LiveService
from driftsieve.server.metrics import Metrics
from driftsieve.server.rows import SOURCE, Row, as_table, check_complete, flat_rows
from driftsieve.server.work import Lanes, run_in, with_warnings
from driftsieve.service.base import Learning

SMALL_BODY = 8000
"""Up to so many bytes, a plain request on a table is answered where it arrives: a thread would add to its time."""
PLAIN = Wishes(proba=True)

Options = TypeVar("Options", bound=schemas.Rows)


def _options(kind: type[Options], content: Mapping[str, Any]) -> Options:
    return kind.parse({name: value for name, value in content.items() if name != "rows"}, SOURCE)


def _with_query(request: Request, content: Mapping[str, Any]) -> Mapping[str, Any]:
    """The body's keys and the query's."""
    if not request.scope["query_string"]:
        return content
    joined = dict(content)
    for name, value in request.query_params.multi_items():
        if name in joined or name == "rows":
            raise InputError(f"{SOURCE} has {listing([name])} twice, or rows in its query. Give it once, in the body.")
        joined[name] = value
    return joined


def _refuse_query(request: Request) -> None:
    if request.query_params:
        raise InputError(
            f"{request.url.path} takes nothing in its query, which has {listing(request.query_params)}. Put options "
            'in the body, beside the rows: {"rows": [...], "option": value}.'
        )


class Api:
    def __init__(self, service: LiveService, metrics: Metrics, lanes: Lanes, access: Access) -> None:
        self.service = service
        self.metrics = metrics
        self.lanes = lanes
        self.access = access
        self._in_threads = 0  # predictions, which may hold the model's lock for long

    def add_routes(self, app: FastAPI) -> None:
        app.post("/predict", **schemas.described(schemas.Predict, schemas.Predicted, uploads=True))(self.predict)
        app.post("/learn", **schemas.described(schemas.Learn, schemas.Learnt))(self.learn)
        app.post("/correct", **schemas.described(schemas.Correct, schemas.Corrected))(self.correct)

    async def predict(self, request: Request) -> Response:
        """One prediction a row, in order. Uploaded images are one row each. Options may also be in the query."""
        headers = request.headers
        if headers.get("content-type", "").startswith("multipart/form-data"):
            return await self._in_thread(self._predict, headers, _with_query(request, {}), await _uploads(request))
        body = await json_body(request)
        if len(body) > SMALL_BODY:
            return await self._in_thread(lambda: self._predict(headers, _with_query(request, parsed(body))))
        content = _with_query(request, parsed(body))
        if len(content) > 1 or self._in_threads or self.service.snapshot().encoder.media:
            return await self._in_thread(self._predict, headers, content)
        return with_warnings(self._predict, headers, content)

    async def _in_thread(self, *call: Any) -> Response:
        self._in_threads += 1
        try:
            return await run_in(self.lanes.reading, with_warnings, *call)
        finally:
            self._in_threads -= 1

    def _wishes(self, content: Mapping[str, Any]) -> tuple[Wishes, dict[str, Any]]:
        """With the settings that hold for this request alone."""
        if content.keys() <= {"rows"}:
            return PLAIN, {}
        asked = _options(schemas.Predict, content).model_dump(exclude={"rows"}, exclude_none=True)
        choices: dict[str, Any] = {name: asked.pop(name) for name in ("id", "class_weight") if name in asked}
        if asked.get("threshold") == "none":
            choices["threshold"] = asked["threshold"] = {}
        return Wishes.parse(asked | {"proba": True}, SOURCE), choices

    def _predict(
        self, headers: Headers, content: Mapping[str, Any], uploads: Sequence[tuple[str, bytes]] | None = None
    ) -> dict[str, Any]:
        wishes, choices = self._wishes(content)
        if wishes.track:
            self.access.require_tracking(headers)
        with self.service.deciding(wishes, choices) as decider:
            model = decider.model
            rows = flat_rows(model, content.get("rows")) if uploads is None else _image_rows(decider, uploads)
            table = as_table(model, rows, may_be_learnt=wishes.track)
            check_complete(model, table)
            table = replace(table, own_ids=[name for name, _ in uploads]) if uploads else table
            predictions = _predictions(decider, table) if rows else []
        self.metrics.see(rows, predictions)
        return {"commit": model.commit, "predictions": predictions}

    async def learn(self, request: Request) -> Response:
        """One commit. A request is a repeat, and is skipped, only if its Idempotency-Key header is known."""
        _refuse_query(request)
        body, key = await json_body(request), request.headers.get("idempotency-key")
        return await run_in(self.lanes.writing, with_warnings, self._learn, await self._parsed(body), key)

    async def _parsed(self, body: bytes) -> dict[str, Any]:
        """Before the writers' queue, so that a refusal waits for no writer."""
        return await run_in(self.lanes.reading, parsed, body)

    def _learn(self, content: Mapping[str, Any], key: str | None) -> dict[str, Any]:
        asked = _options(schemas.Learn, content)

        def table(model: Model) -> Table:
            rows = as_table(model, flat_rows(model, content.get("rows")))
            if not has_only_labels(model, rows):
                check_complete(model, rows)
            return rows

        choices = asked.model_dump(include={"source", "weight"}, exclude_none=True)
        call = Learning(force=asked.force, bad_cells=asked.bad_cells, key=key, owner=SOURCE)
        data = [] if content.get("rows") == [] else [table]
        return self.service.learn(data, choices, call, ["POST /learn"]).outcome()

    async def correct(self, request: Request) -> Response:
        """One commit. Doing it twice equals doing it once."""
        _refuse_query(request)
        content = await self._parsed(await json_body(request))
        return await run_in(self.lanes.writing, with_warnings, self._correct, content)

    def _correct(self, content: Mapping[str, Any]) -> dict[str, Any]:
        asked = _options(schemas.Correct, content)

        def table(model: Model) -> Table:
            return _fixes(model, flat_rows(model, content.get("rows")), asked.column)

        return asdict(self.service.correct(table, column=asked.column, name="POST /correct"))


def _fixes(model: Model, rows: Sequence[Row], column: str | None) -> Table:
    """A sheet's copies of the inputs are left unread: the model has them, and an image's is a path."""
    read = {*OWN_COLUMNS, "flagged", fold(column or "reviewed")}  # "flagged" tells an audit from a sheet
    sheet = as_table(model, [{name: cell for name, cell in row.items() if fold(name) in read} for row in rows])
    return sheet if is_sheet(model, sheet) else as_table(model, rows)


async def _uploads(request: Request) -> list[tuple[str, bytes]]:
    async with request.form(max_files=MAX_ROWS) as form:
        parts = [part for _, part in form.multi_items()]
        files = [(part.filename or "", await part.read()) for part in parts if isinstance(part, UploadFile)]
    if not files or len(files) < len(parts):
        raise InputError("An upload holds image files and nothing else. Give options in the query: /predict?explain=1")
    return files


def _image_rows(decider: Decider, uploads: Sequence[tuple[str, bytes]]) -> list[Row]:
    names = [name for name, kind in decider.model.encoder.kinds.items() if kind == "image"]
    if len(names) != 1:
        raise InputError('Only a model with one column of images takes uploads. Send JSON: {"rows": [...]}.')
    return [{names[0]: content} for _, content in uploads]


def _predictions(decider: Decider, table: Table) -> list[dict[str, Any]]:
    """The command's columns, as one object a row."""
    labels = [str(decider.model.classes.labels[index]) for index in decider.order.tolist()]
    found = []
    for name, prediction, confidence, *rest in zip(*decider.columns(table, row_ids(decider.model, table)), strict=True):
        own = {"id": name, "prediction": prediction, "confidence": confidence}
        own["probabilities"] = dict(zip(labels, rest, strict=False))
        if decider.explainer:
            starts = range(len(labels), len(labels) + 3 * decider.reasons, 3)
            own["reasons"] = [{"column": rest[at], "value": rest[at + 1], "effect": rest[at + 2]} for at in starts]
        if decider.keep:
            own["kept"] = dict(zip(decider.keep, rest[-len(decider.keep) :], strict=True))
        found.append(own)
    return found
