"""Numba, with a cache on disk that cannot break a run."""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache, IndexDataCacheFile

_DIGEST_BYTES = 32


class _CheckedFiles(IndexDataCacheFile):
    """Ends each file with a checksum, since damaged machine code crashes the process that loads it."""

    def _dump(self, obj: Any) -> bytes:
        content = super()._dump(obj)
        return content + hashlib.sha256(content).digest()

    def _load_data(self, name: str) -> Any:
        content = Path(self._data_path(name)).read_bytes()
        is_whole = hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]
        return pickle.loads(content) if is_whole else None


class _ForgivingCache(FunctionCache):
    """The cache only saves time, so whatever is wrong with it, the function is compiled again."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _CheckedFiles

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged index can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def dispatcher_of(function: Any) -> Any:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    dispatcher: Any = njit(function, **options)  # the last two leave out what no loop uses, and so compile sooner
    with suppress(RuntimeError, OSError):  # no folder for the cache can be written
        dispatcher._cache = _ForgivingCache(function)
    return dispatcher
