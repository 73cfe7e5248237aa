"""The choices that define a model, and those that only concern the machine it runs on."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator, model_validator

from driftsieve.core.config import Config
from driftsieve.core.errors import InputError, quote
from driftsieve.data.table import fold
from driftsieve.history.history import Size
from driftsieve.methods.driver import configure
from driftsieve.model.thresholds import Rule
from driftsieve.monitor.reviews import MOST_TICKETS

DEFAULT_BATCH_SIZE = 1000
POOL_ROWS = 5000
BACKLOG_BATCH_SIZE = 25_000
"""The timestep in the middle of a long input."""
BACKLOG_WIDTH = 100
"""The most features and classes, together, that it is used with."""
_FIXED = ("method", "seed", "image_size")
"""With the method's options, they shaped the learnt state. Only `rebuild` changes them."""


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
    history: int | None = Field(None, ge=0)
    review_pool: int | None = Field(None, ge=0, le=MOST_TICKETS)
    track_rows: int | None = Field(None, ge=1)
    keep_commits: int | None = Field(None, ge=1)
    gate: bool | None = None
    """A batch that looks broken is held by default, fails the call if True, and is learnt if False."""
    class_weight: Literal["balanced", "none"] | dict[str, Annotated[float, Field(gt=0)]] = "none"
    threshold: dict[str, Rule] = Field(default_factory=dict)
    incumbent: dict[str, str] = Field(default_factory=dict)
    """By class, the column with the present system's probability, or under "" the one with its predicted label."""

    @model_validator(mode="after")
    def _with_incumbent_types(self) -> "Settings":
        if "" in self.incumbent and len(self.incumbent) > 1:
            raise ValueError("the incumbent has either one column of labels, or columns of probabilities")
        self.types.update({name: "number" if label else "category" for label, name in self.incumbent.items()})
        return self

    @property
    def pool_rows(self) -> int:
        return POOL_ROWS if self.review_pool is None else self.review_pool

    @property
    def history_limit(self) -> Size:
        """Whoever wants no cells kept for review gets no history either, without asking for one."""
        return Size.limit(0 if self.history is None and self.review_pool == 0 else self.history)

    @property
    def other_columns(self) -> list[str]:
        """Those that are no inputs."""
        return [name for name in (self.target, self.id, self.source, self.weight, *self.ignore) if name is not None]

    def continued(self, choices: Mapping[str, Any], owner: str) -> "Settings":
        """The settings for a later call that names `choices`. What shaped the learnt state may only be repeated."""
        asked = Settings.parse(choices, owner)
        fixed = {name: (getattr(self, name), getattr(asked, name)) for name in _FIXED if name in choices}
        if asked.options and choices.get("method", self.method) == self.method:
            wished = configure(self.method, self.options | asked.options).model_dump()
            fixed |= {name: (self.options[name], wished[name]) for name in asked.options}
        for name, (kept, wish) in fixed.items():
            if kept != wish:
                raise InputError(
                    f"The model was created with {name} {quote(kept)}, which cannot become {quote(wish)}. "
                    "Leave the option out, or make the model again with rebuild."
                )
        changes = {name: getattr(asked, name) for name in choices if name != "options"}
        return self.model_copy(update=changes | self._columns_after(asked))

    def rebuilt(self, choices: Mapping[str, Any]) -> "Settings":
        """With any of its choices changed. Another method starts from its own default options."""
        asked = Settings.parse(choices, "rebuild")
        changes = {name: getattr(asked, name) for name in choices} | self._columns_after(asked)
        is_same_method = choices.get("method", self.method) == self.method
        changes["options"] = (self.options if is_same_method else {}) | asked.options
        return self.model_copy(update=changes)

    def _columns_after(self, asked: "Settings") -> dict[str, Any]:
        """A new type brings an ignored column back, and a column that is ignored loses its type.

        The time column is read whether or not it is an input, so it may have both.
        """
        time = fold(asked.time or self.time or "")
        newly_typed = {fold(name) for name, kind in asked.types.items() if self.types.get(name) != kind}
        back = newly_typed - {time, *map(fold, asked.ignore)}
        ignore = [name for name in dict.fromkeys(self.ignore + asked.ignore) if fold(name) not in back]
        ignored = set(map(fold, ignore)) - {time}
        types = {name: kind for name, kind in self.types.items() if fold(name) not in newly_typed} | asked.types
        incumbent = asked.incumbent if "incumbent" in asked.model_fields_set else self.incumbent
        return {
            "ignore": ignore,
            "types": {name: kind for name, kind in types.items() if fold(name) not in ignored},
            "incumbent": {label: name for label, name in incumbent.items() if fold(name) not in ignored},
        }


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
