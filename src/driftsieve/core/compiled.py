"""Loops that NumPy cannot vectorise, compiled by Numba at their first call and cached on disk."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])


class _Loop:
    """Imports Numba only when it is called, so that a command which runs no loop starts sooner."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    @cached_property
    def dispatcher(self) -> Any:
        jit = partial(_numba().njit, self.function, nogil=True, error_model="numpy")
        try:
            return jit(cache=True)
        except RuntimeError:  # a read-only installation, whose user has no cache folder either
            return jit()

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


@cache
def _numba() -> Any:
    """Numba, which takes a loop that another loop calls for its compiled form."""
    import numba
    from numba.extending import typeof_impl

    typeof_impl.register(_Loop, lambda loop, _: numba.typeof(loop.dispatcher))
    return numba


def compiled(function: Function) -> Function:
    """Indices are not checked. The cache watches the function's own file alone, so use no other file's constants.

    Pass scratch arrays as arguments: each NumPy function in a loop slows the first run.
    """
    return cast(Function, _Loop(function))
