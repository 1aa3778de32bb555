"""File formats that several readers share. None of them can run code from a file."""

import csv
import json
import pickle
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from propagation.errors import InputError

DAMAGE = (
    *(OSError, EOFError, BadZipFile, zlib.error, pickle.UnpicklingError),
    *(ValueError, LookupError, TypeError, AttributeError, OverflowError, csv.Error),
)
_PICKLED = {
    "__builtin__": {"list", "object"},
    "builtins": {"list", "object"},
    "_codecs": {"encode"},
    "collections": {"defaultdict"},
    "copy_reg": {"_reconstructor"},
    "copyreg": {"_reconstructor"},
    "numpy": {"dtype", "matrix", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
}
_PICKLED_SPARSE = {f"{kind}_{end}" for kind in ("coo", "csc", "csr") for end in ("matrix", "array")}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to parse into a message that names the file."""
    try:
        yield
    except InputError:
        raise
    except DAMAGE as error:
        reason = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path} is damaged or in another format ({reason}). Replace it with a good copy."
        ) from error


def read_npy(path: Path) -> np.ndarray:
    with reading(path):
        return np.lib.format.open_memmap(path, mode="c")


def read_npz(path: Path, *keys: str) -> list[np.ndarray]:
    with reading(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        if absent := [key for key in keys if key not in archive]:
            raise InputError(f"{path} has no array {absent[0]}. It needs {', '.join(keys)}.")
        return [archive[key] for key in keys]


def read_sparse(path: Path) -> Any:
    """A matrix saved by `scipy.sparse.save_npz`."""
    import scipy.sparse

    with reading(path):
        return _sound(scipy.sparse.load_npz(path))


def read_csr(path: Path, prefix: str) -> Any:
    """A matrix whose four CSR arrays lie in an npz under a common prefix."""
    import scipy.sparse

    *parts, shape = read_npz(path, *(prefix + k for k in ("data", "indices", "indptr", "shape")))
    with reading(path):
        return _sound(scipy.sparse.csr_array(tuple(parts), shape=tuple(shape)))


def read_json(path: Path, **options: Any) -> Any:
    with reading(path):
        return json.loads(path.read_bytes(), **options)


def read_pickle(path: Path) -> Any:
    """A pickle of arrays, sparse matrices, lists and dicts. Anything else is refused."""
    with reading(path), path.open("rb") as file:
        return _sound(_Unpickler(file, encoding="latin1").load())


def edges_of(matrix: Any) -> tuple[np.ndarray, np.ndarray]:
    entries = matrix.tocoo(copy=False)
    return entries.row, entries.col


def classes_of(one_hot: np.ndarray) -> np.ndarray:
    """The class of each one-hot row, or -1 for a row of zeros."""
    one_hot = np.asarray(one_hot)
    return np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)


def numbered(count: int) -> list[str]:
    return [str(number) for number in range(count)]


def indicator_rows(rows: Any, columns: Any, num_rows: int) -> Any:
    """A sparse matrix with a one at each given place, also where a place is given twice."""
    import scipy.sparse

    shape = num_rows, int(np.max(columns, initial=0)) + 1
    return scipy.sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def _sound(value: Any) -> Any:
    # SciPy's kernels trust the indices, so a damaged file could crash the process.
    if hasattr(value, "check_format"):
        value.check_format(full_check=True)
    return value


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("scipy.sparse") and name in _PICKLED_SPARSE:
            return super().find_class("scipy.sparse", name)
        module = module.replace("numpy.core.", "numpy._core.")
        if name in _PICKLED.get(module, ()):
            return super().find_class(module, name)
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not plain data")
