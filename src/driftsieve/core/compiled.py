"""Loops that NumPy cannot vectorise, compiled by Numba at their first call and cached on disk."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., object])


class _Loop:
    """Imports Numba only when it is called, so that a command which runs no loop starts sooner."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function

    @cached_property
    def dispatcher(self) -> Any:
        from driftsieve.core.machine_code import dispatcher_of

        return dispatcher_of(self.function)

    @property
    def _numba_type_(self) -> Any:
        """Lets another loop call this one."""
        return self.dispatcher._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self.dispatcher(*arguments)


def compiled(function: Function) -> Function:
    """Indices are not checked. The cache watches the function's own file alone, so use no other file's constants.

    A loop cannot allocate, so it takes scratch arrays as arguments. Each NumPy function in it slows the first run.
    """
    return cast(Function, _Loop(function))
