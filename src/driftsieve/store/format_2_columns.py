"""From format 2 to format 3: the state of the columns and classes."""

from driftsieve.core.state import State


def convert(state: State) -> State:
    return state
