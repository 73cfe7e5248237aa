"""From format 2 to format 3: the state of the estimates of noise."""

import numpy as np

from driftsieve.core.state import State


def convert(state: State) -> State:
    del state["studied"]
    no_rows = np.zeros(0, np.int64)
    state["assessor"] = {
        "scorer": state.pop("scorer"),
        "fitted_worth": 0.0,  # so that the next timestep fits any reviews again
        "surveyed_at": 0,
        "wrong": None,
        "reviews": {"suspicion": _suspicion(state.pop("taught")), "wrong": None},
        "source_weights": {"positions": no_rows, "sources": no_rows, "weights": np.zeros(0), "unfitted": 0},
    }
    sources = state["monitor"]["sources"]
    if sources:
        sources["is_reported"] = np.zeros(len(sources["names"]), bool)
    state["screen"] = _new_screen()
    return state


def _suspicion(taught: State | None) -> State | None:
    if taught is None:
        return None
    calibration = {"coefficients": taught["sharpness"], "floor": 0.01, "bias": np.zeros(0)}
    return {"transition": taught["transition"], "calibration": calibration, "review_model": taught["lesson"]}


def _new_screen() -> State:
    none = np.zeros((0, 0))
    features = {"gain": np.zeros(0), "projection": none, "offset": np.zeros(0)}
    probe = {"features": features, "gram": none, "sums": none, "head": none}
    pool = {"labels": np.zeros(0, np.int64), "scores": none, "former": none, "unrecorded": 0}
    pool |= {"columns": [], "magnitudes": none}
    waiting = {"kind": "", "batches": 0, "rows": 0, "taught": probe, "believed": probe, "evidence": np.zeros((2, 3))}
    return {"skills": [], "is_settling": False, "pool": pool, "waiting": waiting, "former": probe, "units": {}}
