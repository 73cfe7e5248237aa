"""Keep a classifier up to date from a drifting stream with noisy labels."""

from typing import TYPE_CHECKING, Any

from driftsieve.core.errors import DriftsieveError, DriftsieveWarning, HeldBackError, InputError, ModelError

if TYPE_CHECKING:
    from driftsieve.estimator import StreamClassifier

__version__ = "0.1.0"
__all__ = ["DriftsieveError", "DriftsieveWarning", "HeldBackError", "InputError", "ModelError", "StreamClassifier"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the command line starts without scikit-learn.
    if name == "StreamClassifier":
        from driftsieve.estimator import StreamClassifier

        return StreamClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
