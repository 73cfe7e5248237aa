"""From format 1 to format 2."""

from typing import Any

import numpy as np

from driftsieve.core.state import State

_STRENGTHS = {"long": (1.0, 0.03, 20.0), "medium": (1.0, 0.03, 20.0), "short": (1.0,)}
_NEIGHBOURS = [f"neighbours/{space} {vote}" for space in ("scaled", "roots") for vote in (1.0, 4.0, 16.0, "recent")]
_FOREST = ["forest/slow", "forest/fast", "forest/boosted"]
_RIDGE_EXTRAS = {"recency": np.zeros(0), "amendment": np.zeros((0, 0))}


def from_format_1(state: State) -> State:
    watch = state.pop("watch")
    ledger, tests, ridge = watch["ledger"], watch["tests"], watch["witness"]["own"]
    ledger["entries"], ledger["ids"] = ledger.pop("columns"), ledger.pop("names")
    ledger["entries"]["weight"] = np.ones(len(ledger["ids"]), np.float32)
    no_scores = np.zeros((0, len(watch["counts"])), np.float32)
    arrivals = {"scores": tests["notes"].get("scores", no_scores), "labels": tests["y"]}
    state["monitor"] = {"ledger": ledger, "drift": watch["drift"], "suspects": watch["suspects"], "arrivals": arrivals}
    state["monitor"] |= dict.fromkeys(["profile", "timeline", "pool", "drawn", "reviews", "sources"])
    state |= {"taught": None, "studied": 0.0, "weight_unit": 1.0}
    state |= {"counts": watch["counts"], "measures": watch["measures"]}
    state["scorer"] = ridge and {"ridge": ridge | _RIDGE_EXTRAS}
    state["encoder"]["coded"] = []
    state["driver"]["outputs"] = {"owners": np.zeros(0, np.int64), "places": np.zeros(0, np.int64)}
    for kind, column in state["encoder"]["columns"]:
        if kind == "number":
            column["decimal"] = state["settings"]["decimal"]
    if {"ridge", "remembrance"} <= state["driver"]["method"].keys():
        _name_experts(state["driver"]["method"], state["settings"]["options"])
    return state


def _name_experts(sieve: State, options: dict[str, Any]) -> None:
    """Format 1 knew `sieve`'s experts by position, and stored two buffers of which one was empty."""
    window, sample, forest = sieve.pop("window"), sieve.pop("sample"), sieve.pop("forest")
    memories = ["long"] if options["memory"] == "long" else list(_STRENGTHS)
    names = [f"ridge/{memory} {kind}" for memory in memories for kind in (*_STRENGTHS[memory], "linear")]
    windowed = len(sieve["mixture"]["weights"]) > len(names)
    mixture = sieve["mixture"]
    mixture["names"] = names + (_NEIGHBOURS + _FOREST) * windowed
    if windowed and not len(forest["feature"]):  # the ridge's first opinions stood in for an empty forest's
        kept, weights = slice(-len(_FOREST)), mixture["weights"].copy()
        weights[: len(_FOREST)] += weights[-len(_FOREST) :]
        mixture |= {"names": mixture["names"][kept], "weights": weights[kept], "mistakes": mixture["mistakes"][kept]}
        mixture["products"] = mixture["products"][kept, kept]
    no_record = {"products": np.zeros((1, 1)), "mistakes": np.zeros(1), "rows": 0.0}
    sieve["lasting"] = {"names": names[:1], "weights": np.ones(1)} | no_record
    sieve["experts"] = {"ridge": sieve.pop("ridge") | _RIDGE_EXTRAS} | (
        {"neighbours": {}, "forest": forest} if windowed else {}
    )
    noise = {"recent": sieve.pop("hindsight"), "transition": sieve.pop("transition"), "rates": None, "since": 0}
    noise["earlier"] = np.eye(0)
    sieve["memory"] = {"buffer": window if windowed else sample, "noise": noise | {"unfitted": sieve.pop("unfitted")}}
    buffer = sieve["memory"]["buffer"]
    buffer["notes"]["mass"] = np.ones(len(buffer["y"]), np.float32)
    sieve["recall"], sieve["least"] = sieve.pop("remembrance") | {"unfamiliar": False}, 0.01
    if notes := sieve["arrivals"]["notes"]:
        notes["familiarity"] = np.ones(len(notes["mixed"]))
