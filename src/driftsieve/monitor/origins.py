"""Which input each recent timestep came from, so that `status` can name files without reading the history."""

from typing import Any, NamedTuple

from driftsieve.core.state import Stateful

KEPT_INPUTS = 200


class Origin(NamedTuple):
    number: int
    name: str
    first_step: int
    last_step: int
    reason: str = ""
    """Why it is held. Its step is then the one that it would have been."""


class Origins(Stateful):
    saved = shared = ("latest",)

    def __init__(self) -> None:
        self.latest: list[list[Any]] = []

    @property
    def learnt(self) -> list[Origin]:
        return [own for own in map(Origin._make, self.latest) if not own.reason]

    @property
    def held(self) -> list[Origin]:
        return [own for own in map(Origin._make, self.latest) if own.reason]

    def add(self, origin: Origin) -> None:
        """A further part of the latest input lengthens it."""
        earlier = self.latest
        last = Origin._make(earlier[-1]) if earlier else None
        if last and last.number == origin.number and not (last.reason or origin.reason):
            origin = origin._replace(first_step=last.first_step)
            earlier = earlier[:-1]
        self.latest = [*earlier, list(origin)][-KEPT_INPUTS:]

    def names(self, first_step: int, last_step: int) -> list[str]:
        """Of the inputs that were learnt in these timesteps."""
        within = (own for own in self.learnt if own.first_step <= last_step and first_step <= own.last_step)
        return list(dict.fromkeys(own.name for own in within))
