"""The stored format's version, and the steps that bring each earlier format to the next.

A step works on plain arrays and JSON values and imports nothing of the model, so later changes cannot alter it.
"""

from collections.abc import Callable

from driftsieve.core.errors import ModelError
from driftsieve.core.state import State
from driftsieve.store.format_1 import from_format_1
from driftsieve.store.format_2 import from_format_2

_STEPS: dict[int, Callable[[State], State]] = {1: from_format_1, 2: from_format_2}
"""By the format that each step reads."""

FORMAT = len(_STEPS) + 1


def migrated(state: State, version: int) -> State:
    """A state of that format, in the present one. The given state may be changed."""
    if version > FORMAT:
        raise ModelError(f"The model has format {version}, and this driftsieve reads up to {FORMAT}. Upgrade it.")
    for earlier in range(version, FORMAT):
        state = _STEPS[earlier](state)
    return state
