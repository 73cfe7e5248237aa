"""From format 2 to format 3: the state of networks and pretrained encoders."""

from driftsieve.core.state import State


def convert(state: State) -> State:
    return state
