"""From format 2 to format 3: the state of networks and pretrained encoders."""

from collections.abc import Iterator

import numpy as np

from driftsieve.core.state import State

_OF_FORMAT_1: State = {"revision": None, "prompt": None, "resample": 3, "crop": 0.0, "whites": [255, 65535]}
"""What format 1 did with every encoder. It stored none of these."""

_SETTINGS = {
    True: {"pooling": "encoder", "normalisation": "declared"},
    False: {"pooling": "first_token", "normalisation": "always"},
}
_STORED_SETTINGS = {True: [0, 1], False: [1, 2]}
"""The same two, as a trained network stores them. The key is whether the model followed its encoder's configuration."""


def convert(state: State) -> State:
    for kind, column in state["encoder"]["columns"]:
        if kind not in ("image", "text"):
            continue
        column.setdefault("whites", list(_OF_FORMAT_1["whites"]))
        if column["identity"]:
            followed = column["identity"].pop("follows_config", False)
            column["identity"] = _OF_FORMAT_1 | column["identity"] | _SETTINGS[followed]
        if kind == "image" and _trains_its_encoder(state):
            for weights in _encoders(state["driver"]["method"]):
                # The mark was left out where following the configuration made no difference.
                followed = weights.pop("body.follows_config", None) is not None
                weights["body._extra_state"] = np.array(_STORED_SETTINGS[followed], np.int64)
    return state


def _trains_its_encoder(state: State) -> bool:
    has_users_network = bool(state["body_width"])
    return state["settings"]["options"].get("network") == "encoder" and not has_users_network


def _encoders(part: State) -> Iterator[State]:
    """The weights of each network that has a pretrained body."""
    if part.keys() == {"weights", "moments"}:
        if any(name.startswith("body.network.") for name in part["weights"]):
            yield part["weights"]
        return
    for value in part.values():
        if isinstance(value, dict):
            yield from _encoders(value)
