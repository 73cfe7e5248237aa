"""From format 2 to format 3: the state of `sieve`.

Format 2 had more opinions. Each rests on stored numbers that today's experts can read: a head of `ridge`, a reading of
`forest`'s leaves, or a vote of `neighbours`. So the model predicts as before, and sheds them when it next learns.
"""

import numpy as np

from driftsieve.core.state import State

_RIDGE = [f"{memory} {kind}" for memory in ("long", "medium") for kind in (1.0, 0.03, 20.0, "linear")]
_RIDGE += ["short 1.0", "short linear"]
_VOTES = {"1.0": [1.0, 0.0], "4.0": [4.0, 0.0], "16.0": [16.0, 0.0], "recent": [8.0, 1 / 400]}


def convert(state: State) -> State:
    if state["scorer"]:
        _convert_ridge(state["scorer"]["ridge"])
    if "sharpness" in state["driver"]["method"]:
        _convert_sieve(state["driver"]["method"])
    return state


def _convert_sieve(sieve: State) -> None:
    sieve["calibrator"] = {
        "coefficients": sieve.pop("sharpness"),
        "floor": sieve.pop("least"),
        "bias": np.zeros(0),
        "gains": np.zeros(4),
        "strength": 1.0,
    }
    del sieve["uncalibrated"]
    counts = sieve["recall"]["total"]
    sieve["turns"] = {"alone": np.zeros(len(counts)), "together": float(sieve["recall"]["rows"]), "counts": counts}
    sieve["memory"]["has_copies"] = False
    sieve["memory"]["noise"] |= {"missable": [], "from_reviews": False}
    buffer = sieve["memory"]["buffer"]
    sieve["pending"] = {name: buffer[name][:0] for name in ("x", "y", "ids")}
    sieve["pending"] |= {"codes": np.zeros((0, 0), np.int64), "mass": np.zeros(0, np.float32)}
    _convert_mixture(sieve["mixture"], sieve.pop("lasting"))
    _convert_experts(sieve["experts"], buffer)


def _convert_mixture(mixture: State, lasting: State) -> None:
    del mixture["mistakes"]
    weights = dict(zip(lasting["names"], lasting["weights"], strict=True))
    mixture["lasting"] = np.array([weights.get(name, 0.0) for name in mixture["names"]])


def _convert_experts(experts: State, buffer: State) -> None:
    _convert_ridge(experts["ridge"])
    if "forest" in experts:
        experts["forest"] |= {"variants": ["slow", "fast", "boosted"], "ids": buffer["ids"]}
        experts["neighbours"] = {"reach": 2000, "votes": _VOTES}
    if "centroids" in experts:
        none = np.zeros((0, 0))
        experts["centroids"]["sums"] = {"gram": none, "noisy": none, "trusted": none, "now": 0}


def _convert_ridge(ridge: State) -> None:
    del ridge["short"]
    ridge["recent"] = ridge.pop("medium")
    ridge["variants"] = _RIDGE[: len(ridge["heads"])]
