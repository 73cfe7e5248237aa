"""The choices that define a model, and those that only concern the machine it runs on."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from driftsieve.core.config import Config
from driftsieve.core.errors import InputError, quote
from driftsieve.methods.driver import configure
from driftsieve.monitor.pool import MOST_ROWS

DEFAULT_BATCH_SIZE = 1000
POOL_ROWS = 5000
BACKLOG_BATCH_SIZE, BACKLOG_WIDTH = 25_000, 100
"""The timestep in the middle of a long input, and the most features and classes, together, that it is used with."""
_CHANGEABLE = (
    "target", "id", "time", "decimal", "encoder", "batch_size", "gate", "class_weight", "track_rows", "keep_commits",
    "source", "weight", "review_pool",
)  # fmt: skip


class Settings(Config):
    """The choices that a model remembers."""

    method: str = "sieve"
    options: dict[str, Any] = Field(default_factory=dict)
    seed: int = Field(0, ge=0)
    batch_size: int | None = Field(None, ge=1)
    target: str | None = None
    id: str | None = None
    ignore: list[str] = Field(default_factory=list)
    types: dict[str, str] = Field(default_factory=dict)
    encoder: str | None = None
    image_size: int | None = Field(None, ge=8, le=1024)
    decimal: str | None = Field(None, pattern=r"^[.,]$")
    time: str | None = None
    source: str | None = None
    weight: str | None = None
    review_pool: int | None = Field(None, ge=0, le=MOST_ROWS)
    track_rows: int | None = Field(None, ge=1)
    keep_commits: int | None = Field(None, ge=1)
    gate: bool = False
    class_weight: Literal["balanced", "none"] | dict[str, Annotated[float, Field(gt=0)]] = "none"

    @property
    def pool_rows(self) -> int:
        return POOL_ROWS if self.review_pool is None else self.review_pool

    @property
    def other_columns(self) -> list[str]:
        """Those that are no inputs."""
        return [name for name in (self.target, self.id, self.source, self.weight, *self.ignore) if name is not None]

    def continued(self, choices: Mapping[str, Any], owner: str) -> "Settings":
        """The settings for a later call that names `choices`.

        The names of the label, id, time, source and weight columns may change, as may the spelling of cells, the place
        of the encoder, the batch size, the gate, the class weights and how much is kept. What shaped the learnt state
        may be repeated, but not changed.
        """
        asked = Settings.parse(choices, owner)
        fixed = {
            name: (getattr(self, name), getattr(asked, name))
            for name in ("method", "seed", "image_size")
            if name in choices
        }
        if asked.options and choices.get("method", self.method) == self.method:
            wished = configure(self.method, self.options | asked.options).model_dump()
            fixed |= {name: (self.options[name], wished[name]) for name in asked.options}
        for name, (kept, wish) in fixed.items():
            if kept != wish:
                raise InputError(
                    f"The model was created with {name} {quote(kept)}, which cannot become {quote(wish)}. "
                    "Leave the option out, or start a new model."
                )
        changes = {name: getattr(asked, name) for name in _CHANGEABLE if name in choices}
        changes |= {"ignore": list(dict.fromkeys(self.ignore + asked.ignore)), "types": self.types | asked.types}
        return self.model_copy(update=changes)


class Runtime(Config):
    """The choices that belong to the machine, and are not stored."""

    device: str = "cpu"
    network: Any = None
    """A user's `torch.nn.Module`. A model stores its weights, never its code."""

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str) -> str:
        if not re.fullmatch(r"cpu|auto|cuda(:\d+)?", name):
            raise ValueError("Choose from cpu, cuda, cuda:N and auto")
        return name
