"""Random streams that depend on nothing but their name."""

import zlib

import numpy as np


def random_stream(seed: int, name: str, step: int = 0) -> np.random.Generator:
    """The generator for (seed, name, timestep). No generator outlives a timestep, so none is ever stored."""
    return np.random.default_rng([seed, zlib.crc32(name.encode()), step])
