"""Optional dependencies. PyTorch is one of them in the distribution driftsieve-skinny."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from driftsieve.core.errors import InputError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import a module of an extra, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(f'{purpose} needs the "{extra}" extra ({error}). {how_to_install(extra)}') from None


def has_torch() -> bool:
    """Whether PyTorch is installed. It is not imported, which would take seconds."""
    return find_spec("torch") is not None


def require_torch(purpose: str, extra: str = "torch") -> None:
    """If PyTorch is missing, say how to install it with the `extra` that has all that `purpose` needs."""
    if not has_torch():
        raise InputError(f"{purpose} needs PyTorch, which is not installed. {how_to_install(extra)}")


def how_to_install(extra: str) -> str:
    """Names the distribution that is installed, so that an extra of the small one does not bring PyTorch unasked."""
    from importlib.metadata import distributions

    folder = "./skinny" if any(distributions(name="driftsieve-skinny")) else "."
    return f'Run this in driftsieve\'s folder: pip install "{folder}[{extra}]"'
