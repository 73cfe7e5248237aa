"""State as a tree of arrays and JSON values."""

import copy
from typing import Any, ClassVar, Self, TypeAlias

from driftsieve.core.classmap import ClassMap
from driftsieve.core.space import Space

State: TypeAlias = dict[str, Any]


def _copied(value: Any) -> Any:
    is_list_of_texts = isinstance(value, list) and set(map(type, value)) <= {str}
    return list(value) if is_list_of_texts else copy.deepcopy(value)  # that would visit each of 50,000 ids in Python


class Stateful:
    """An object whose whole state is the attributes that `saved` names.

    Each is an array, a JSON value, a list or dict of those, or another `Stateful`. A subclass lists only what it adds.
    """

    saved: ClassVar[tuple[str, ...]] = ()
    shared: ClassVar[tuple[str, ...]] = ()
    """Saved attributes that are only ever replaced, never changed in place, so that copies can share them."""

    def _parts(self) -> dict[str, Any]:
        names = (name for base in reversed(type(self).__mro__) for name in vars(base).get("saved", ()))
        return {name: getattr(self, name) for name in names}

    def state(self) -> State:
        """A snapshot that later learning leaves unchanged."""
        return {
            name: part.state() if isinstance(part, Stateful) else _copied(part) for name, part in self._parts().items()
        }

    def restore(self, state: State) -> None:
        for name, part in self._parts().items():
            if isinstance(part, Stateful):
                part.restore(state[name])
            else:
                setattr(self, name, _copied(state[name]))

    def copy(self) -> Self:
        """A copy that can learn while this object stays as it is. Attributes that are not saved are shared."""
        twin = copy.copy(self)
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
