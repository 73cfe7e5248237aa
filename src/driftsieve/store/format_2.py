"""From format 2 to format 3."""

from driftsieve.core.state import State
from driftsieve.store import format_2_columns, format_2_networks, format_2_noise


def from_format_2(state: State) -> State:
    for part in (format_2_columns, format_2_networks, format_2_noise):
        state = part.convert(state)
    return state
