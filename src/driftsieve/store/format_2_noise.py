"""From format 2 to format 3: the state of the estimates of noise, and of `sieve`."""

from driftsieve.core.state import State


def convert(state: State) -> State:
    state["assessor"] = {
        "scorer": state.pop("scorer"),
        "fitted_worth": state.pop("studied"),
        "reviews": state.pop("taught"),
    }
    return state
