"""The bodies of the API, which check its options and describe it in OpenAPI."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from driftsieve.core.config import Config
from driftsieve.model.deciding import Chance
from driftsieve.model.thresholds import Rule
from driftsieve.server.limits import MAX_ROWS


class Rows(Config):
    rows: list[dict[str, Any]] = Field(default_factory=list, max_length=MAX_ROWS)
    """One object a row, from column to value. An image is its content in base 64, or a data URL."""


class Predict(Rows):
    """The options are those of the predict command."""

    threshold: dict[str, Rule] | Literal["none"] | None = None
    """By class, a probability or a goal such as "recall:0.8", in place of the stored rules. "none" uses no rule."""
    min_confidence: Chance = 0.0
    """Below this the prediction is null, for a person to make."""
    class_weight: Literal["balanced", "none"] | dict[str, float] | None = None
    explain: bool = False
    keep: list[str] = Field(default_factory=list)
    """Columns to pass through."""
    track: bool = False
    """Keep the rows by id, so that /learn needs only their ids and labels."""
    id: str | None = None
    """The column that identifies a row, if the model has none."""
    bad_cells: Literal["refuse", "gap"] = "refuse"


class Learn(Rows):
    """Whole rows with their labels, or only the ids and labels of tracked rows."""

    source: str | None = None
    """The column that says who gave each label. The model remembers it."""
    weight: str | None = None
    """The column of row weights. The model remembers it."""
    force: bool = False
    """Learn rows that were learnt before, or that would be held."""
    bad_cells: Literal["refuse", "gap"] = "refuse"


class Correct(Rows):
    """The rows of a review sheet, ids and labels, or whole reviewed rows."""

    column: str | None = None
    """The column of the reviewed labels, if it has an unusual name."""


class Reason(BaseModel):
    column: str
    value: str | None
    effect: float


class Prediction(BaseModel):
    id: str | int
    prediction: str | float | bool | None
    confidence: float
    probabilities: dict[str, float]
    reasons: list[Reason] = []
    kept: dict[str, str | None] = {}


class Answer(BaseModel):
    commit: int
    warnings: list[str]


class Predicted(Answer):
    predictions: list[Prediction]


class Learnt(Answer, extra="allow"):
    """The object of learn --json."""

    learnt: int
    held: int
    new_classes: list[Any]
    events: list[dict[str, Any]]


class Corrected(Answer, extra="allow"):
    replaced: int
    confirmed: int
    added: int
    unchanged: int
    too_old: int


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    commit: int
    problem: str | None


class Refusal(BaseModel):
    detail: str


def described(body: type[Rows], answer: type[BaseModel], uploads: bool = False) -> dict[str, Any]:
    """A route's description. Routes read their own bodies, since FastAPI would respell numbers and has no limits."""
    content = {"application/json": {"schema": body.model_json_schema() | {"required": ["rows"]}}}
    if uploads:
        images = {"type": "array", "items": {"type": "string", "format": "binary"}}
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": {"image": images}}}
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
        "responses": {200: {"model": answer}, "4XX": {"model": Refusal}, 503: {"model": Refusal}},
    }
