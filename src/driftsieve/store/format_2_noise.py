"""From format 2 to format 3: the state of the estimates of noise, and of `sieve`."""

import numpy as np

from driftsieve.core.state import State


def convert(state: State) -> State:
    state["assessor"] = {
        "scorer": state.pop("scorer"),
        "fitted_worth": state.pop("studied"),
        "reviews": state.pop("taught"),
    }
    state["screen"] = _new_screen()
    return state


def _new_screen() -> State:
    none = np.zeros((0, 0))
    features = {"gain": np.zeros(0), "projection": none, "offset": np.zeros(0)}
    probe = {"features": features, "gram": none, "sums": none, "head": none}
    pool = {"labels": np.zeros(0, np.int64), "scores": none, "former": none, "unrecorded": 0}
    pool |= {"columns": [], "magnitudes": none}
    waiting = {"kind": "", "batches": 0, "rows": 0, "taught": probe, "believed": probe, "evidence": np.zeros((2, 3))}
    return {"skills": [], "is_settling": False, "pool": pool, "waiting": waiting, "former": probe, "units": {}}
