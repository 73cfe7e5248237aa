"""Reading the arrays that publishers ship as pickles, without running anything that a file names."""

import io
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

from driftsieve.core.errors import InputError, quote

_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_TORCH_HEADERS = 2  # after the magic number: a version, and facts about the writer's machine


class _Type:
    """What a pickle says of an array's element type. Only booleans and numbers are taken."""

    def __init__(self, code: str, *_: Any) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biuf":
            raise ValueError("it holds an array that is not of numbers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Numbers:
    """What a pickle says of an array. NumPy's own reconstruction would also build arrays of objects."""

    def __init__(self, *_: Any) -> None:
        self.array = np.zeros(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, element, by_column, content = state[-4:]
        content = content.encode("latin1") if isinstance(content, str) else content  # Python 2 wrote bytes as text
        self.array = np.frombuffer(content, element.dtype).reshape(shape, order="F" if by_column else "C")


_STAND_INS: dict[tuple[str, str], Callable[..., Any]] = {
    ("numpy.core.multiarray", "_reconstruct"): _Numbers,
    ("numpy._core.multiarray", "_reconstruct"): _Numbers,
    ("numpy", "ndarray"): _Numbers,
    ("numpy", "dtype"): _Type,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
}


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _STAND_INS:
            raise ValueError(f"it asks for {quote(f'{module}.{name}')}, and only plain arrays are read")
        return _STAND_INS[module, name]


def _load(file: IO[bytes]) -> Any:
    """A plain pickle, or the one inside either of PyTorch's formats."""
    if file.read(2) == b"PK":
        with zipfile.ZipFile(file) as archive:
            file = io.BytesIO(archive.read(next(name for name in archive.namelist() if name.endswith("data.pkl"))))
    file.seek(0)
    found = _Reader(file, encoding="latin1").load()
    if found == _TORCH_MAGIC:
        found = [_Reader(file, encoding="latin1").load() for _ in range(_TORCH_HEADERS + 1)][-1]
    return found


def read_arrays(path: Path, *needed: str) -> dict[str, Any]:
    """A pickled or `torch.save`d dict of lists and NumPy arrays, which must have the `needed` entries."""
    with path.open("rb") as file:
        try:
            entries = {
                name.decode() if isinstance(name, bytes) else name: value.array if type(value) is _Numbers else value
                for name, value in _load(file).items()
            }
        except Exception as error:  # a damaged pickle can raise nearly anything
            reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise InputError(f"{path} is not the publisher's file of arrays: {reason}. Download it again.") from None
    if absent := [name for name in needed if name not in entries]:
        raise InputError(f"{path} is not the publisher's file: it has no {quote(absent[0])}. Download it again.")
    return entries
