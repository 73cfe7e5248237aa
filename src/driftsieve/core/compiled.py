"""Loops that NumPy cannot vectorise, compiled by Numba at their first call and cached on disk."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    """Indices are not checked. The cache watches the function's own file alone, so use no other file's constants."""
    try:
        return cast(Function, njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:  # no folder for the cache can be written
        return cast(Function, njit(function, nogil=True, error_model="numpy"))
