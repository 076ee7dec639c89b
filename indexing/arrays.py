"""NumPy arrays in messages and on disk, and the few operations that several searches share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema, SerializationInfo, ValidationInfo
from pydantic_core import core_schema
from scipy import sparse
from scipy.sparse._sparsetools import csc_matvec

Array = NDArray[Any]
Matrix: TypeAlias = sparse.csr_array


def _to_json(array: Array, info: SerializationInfo) -> tuple[str, tuple[int, ...], int]:
    attached: Any = info.context
    start = len(attached)
    attached += array.tobytes() + bytes(-array.nbytes % 8)
    return array.dtype.str, array.shape, start


def _from_json(value: Any, info: ValidationInfo) -> Array:
    dtype, shape, start = value
    return np.ndarray(shape, dtype, info.context, start)


def _schema(*_: object) -> core_schema.CoreSchema:
    return core_schema.json_or_python_schema(
        core_schema.with_info_plain_validator_function(_from_json),
        core_schema.any_schema(),
        serialization=core_schema.plain_serializer_function_ser_schema(
            _to_json, info_arg=True, when_used="json"
        ),
    )


Packed = Annotated[Array, GetPydanticSchema(_schema)]
"""An array in a model. Its JSON says where its bytes lie in the buffer given as `context`.

They are kept bit for bit, so that a result does not depend on whether it went through Redis.
"""


class Shelf:
    """Named arrays in a folder, mapped into memory so that all processes share them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __truediv__(self, name: str) -> "Shelf":
        return Shelf(self.folder / name)

    def __getitem__(self, name: str) -> Array:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))

    def __setitem__(self, name: str, array: Array) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.folder / f"{name}.npy"
        path.unlink(missing_ok=True)  # it may be a link to another part's file
        np.save(path, np.ascontiguousarray(array), allow_pickle=False)

    def exists(self) -> bool:
        return self.folder.exists()

    def text(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8")

    def put_text(self, name: str, text: str) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, "utf-8")

    def matrix(self, name: str) -> Matrix:
        parts = tuple(self[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
        return Matrix(parts, shape=tuple(self[f"{name}.shape"]), copy=False)

    def put_matrix(self, name: str, matrix: Matrix) -> None:
        matrix = Matrix(matrix)
        matrix.sum_duplicates()
        self[f"{name}.data"] = matrix.data.astype(np.float32)
        self[f"{name}.indices"] = matrix.indices.astype(np.int32)
        self[f"{name}.indptr"] = matrix.indptr.astype(np.int32)
        self[f"{name}.shape"] = np.array(matrix.shape)

    def ragged(self, name: str) -> "Ragged":
        return Ragged(self[f"{name}.values"], self[f"{name}.starts"])

    def put_ragged(self, name: str, rows: "Ragged") -> None:
        self[f"{name}.values"], self[f"{name}.starts"] = rows.values, rows.starts

    def strings(self, name: str) -> "Strings":
        return Strings(self.ragged(name))

    def put_strings(self, name: str, strings: Iterable[str]) -> None:
        content, starts = bytearray(), [0]
        for string in strings:
            content += string.encode()
            starts.append(len(content))
        self.put_ragged(name, Ragged(np.frombuffer(content, np.uint8), np.array(starts)))


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths in one array."""

    values: Array
    starts: Array

    @classmethod
    def of(cls, rows: Sequence[Any], dtype: type) -> "Ragged":
        starts = np.cumsum([0, *map(len, rows)])
        return cls(np.fromiter((item for row in rows for item in row), dtype, starts[-1]), starts)

    @classmethod
    def of_matrix(cls, matrix: Matrix) -> "Ragged":
        return cls(matrix.indices, matrix.indptr)

    @classmethod
    def joined(cls, rows: Sequence[Array]) -> "Ragged":
        return cls(np.concatenate(rows), np.cumsum([0, *map(len, rows)]))

    @classmethod
    def grouped(cls, values: Array, owners: Array, size: int) -> "Ragged":
        """Of values that are sorted by their rows, `owners`."""
        return cls(values, owners.searchsorted(np.arange(size + 1)))

    @cached_property
    def owners(self) -> Array:
        """The row of each value."""
        return np.arange(len(self)).repeat(np.diff(self.starts))

    @property
    def ranks(self) -> Array:
        """The place of each value in its row."""
        return np.asarray(np.arange(len(self.owners)) - self.starts[self.owners])

    def first(self, count: int) -> "Ragged":
        sizes = np.minimum(np.diff(self.starts), count)
        return Ragged(self.values[self.ranks < count], np.r_[0, sizes.cumsum()])

    def rows(self, values: Array | None = None) -> list[Array]:
        """Its own rows, or other values cut in the same way."""
        values = self.values if values is None else values
        return [values[start:stop] for start, stop in pairwise(self.starts.tolist())]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> Array:
        return self.values[self.starts[row] : self.starts[row + 1]]

    def places(self, rows: Array, limit: Array | int | None = None) -> tuple[Array, Array]:
        """Where the values of `rows` lie, and for each the place of its row in `rows`."""
        starts, stops = self.starts[rows], self.starts[rows + 1]
        return spans(starts, stops if limit is None else np.minimum(stops, starts + limit))

    def gather(self, rows: Array, limit: Array | int | None = None) -> tuple[Array, Array]:
        """The first values of `rows`, and for each the place of its row in `rows`."""
        places, owners = self.places(rows, limit)
        return self.values[places], owners


class Strings:
    def __init__(self, rows: Ragged) -> None:
        self._bytes, self._starts = rows.values.data, rows.starts.data

    def __len__(self) -> int:
        return len(self._starts) - 1

    @property
    def has_any(self) -> bool:
        return len(self._bytes) > 0

    def __getitem__(self, row: int) -> str:
        return str(self._bytes[self._starts[row] : self._starts[row + 1]], "utf-8")


def spans(starts: Array, stops: Array) -> tuple[Array, Array]:
    """All numbers from each start to its stop, and for each the span it belongs to."""
    lengths = stops - starts
    owners = np.arange(len(lengths)).repeat(lengths)
    return np.arange(len(owners)) + (stops - lengths.cumsum())[owners], owners


def find(sorted_keys: Array, keys: Array) -> Array:
    """The place of each key, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    places = sorted_keys.searchsorted(keys)
    places[sorted_keys.take(places, mode="clip") != keys] = -1
    return places


def best(scores: Array, count: int, floor: float = -np.inf) -> Array:
    """The places of the highest scores from `floor` up, best first. Ties go to the lower place."""
    if len(scores) > 16 * count:
        # The maxima of that many stripes give a floor that spares a full partition.
        width = max(4 * count, min(len(scores) // 32, 1024))
        stripes = scores[: len(scores) // width * width].reshape(-1, width).max(0)
        stripes.partition(-count)
        floor = max(floor, stripes[-count])
    [places] = (scores >= floor).nonzero()
    return places[(-scores[places]).argsort(kind="stable")[:count]]


def run_starts(ordered: Array) -> Array:
    """The places at which a new value begins."""
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return is_new.nonzero()[0]


def order_within(owners: Array, scores: Array) -> Array:
    """The places by their sorted owners and then by falling score. Ties go to the lower place.

    Sorting one packed number is ten times as fast as `lexsort`. It takes scores as float32, and
    up to 65,536 owners of as many places each.
    """
    bits = (scores.astype(np.float32) + np.float32(0)).view(np.int32)  # -0 and 0 are one score
    falling = ~(bits ^ (bits >> 31 | np.int32(-(2**31)))).view(np.uint32)
    starts = run_starts(owners)
    firsts = starts.repeat(np.diff(starts, append=len(owners)))
    keys = owners.astype(np.uint64) << 48 | falling.astype(np.uint64) << 16
    keys |= (np.arange(len(owners)) - firsts).astype(np.uint64)
    keys.sort()
    return np.asarray(firsts + keys.astype(np.uint16))


def weighted_sum(matrix: Matrix, rows: Array, weights: Array) -> Array:
    """Of some sorted rows of a float32 matrix: `weights @ matrix[rows]`, without a copy of them.

    SciPy's loop is given the rows from last to first, so that the gaps between them are empty.
    """
    bounds, factors = np.empty(2 * len(rows), np.int32), np.zeros(2 * len(rows), np.float32)
    rows, factors[::2] = rows[::-1], weights[::-1]
    bounds[::2], bounds[1::2] = matrix.indptr[rows], matrix.indptr[rows + 1]
    total = np.zeros(matrix.shape[1], np.float32)
    csc_matvec(len(total), len(bounds) - 1, bounds, matrix.indices, matrix.data, factors, total)
    return total
