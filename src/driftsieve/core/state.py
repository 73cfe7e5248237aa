"""State as a tree of arrays and JSON values."""

import copy
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

import numpy as np

from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space

State: TypeAlias = dict[str, Any]
Copied = TypeVar("Copied")


_ATOMS = {str, int, float, bool, type(None)}


def shallow_copy(original: Copied) -> Copied:
    """What `copy.copy` does for a plain object, in a fifth of the time."""
    twin = object.__new__(type(original))
    twin.__dict__ = vars(original).copy()
    return twin


def _copied(value: Any) -> Any:
    """`deepcopy`, without its cost for the usual values. It would visit each of 50,000 ids in Python."""
    kind = type(value)
    if kind in _ATOMS:
        return value
    if kind is np.ndarray and not value.dtype.hasobject:
        return value.copy("K")
    if kind in (list, dict) and set(map(type, value.values() if kind is dict else value)) <= _ATOMS:
        return value.copy()
    return copy.deepcopy(value)


class Stateful:
    """An object whose whole state is the attributes that `saved` names.

    Each is an array, a JSON value, a list or dict of those, or another `Stateful`. A subclass lists only what it adds.
    """

    saved: ClassVar[tuple[str, ...]] = ()
    shared: ClassVar[tuple[str, ...]] = ()
    """Saved attributes that are only ever replaced, never changed in place, so that copies can share them."""
    _all_saved: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._all_saved = tuple(name for base in reversed(cls.__mro__) for name in vars(base).get("saved", ()))

    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._all_saved}

    def state(self) -> State:
        """A snapshot that later learning leaves unchanged. It may hold `shared` arrays, so it is only to be read."""
        return {name: self._state_of(name, part) for name, part in self._parts().items()}

    def _state_of(self, name: str, part: Any) -> Any:
        if isinstance(part, Stateful):
            return part.state()
        return part if name in self.shared and isinstance(part, np.ndarray) else _copied(part)

    def restore(self, state: State) -> None:
        for name, part in self._parts().items():
            if isinstance(part, Stateful):
                part.restore(state[name])
            else:
                setattr(self, name, _copied(state[name]))

    def copy(self) -> Self:
        """A copy that can learn while this object stays as it is. Attributes that are not saved are shared."""
        twin = shallow_copy(self)
        for name, part in self._parts().items():
            if name not in self.shared:
                setattr(twin, name, part.copy() if isinstance(part, Stateful) else _copied(part))
        return twin

    def grow(self, n_classes: int, space: Space) -> None:
        """Make room for appended classes and features."""
        for part in self._parts().values():
            if isinstance(part, Stateful):
                part.grow(n_classes, space)

    def remap_classes(self, mapping: ClassMap) -> None:
        """Merge and drop classes."""
        for part in self._parts().values():
            if isinstance(part, Stateful):
                part.remap_classes(mapping)
