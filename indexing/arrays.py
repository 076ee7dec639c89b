"""NumPy arrays in messages and on disk, and the few operations that several searches share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema, SerializationInfo, ValidationInfo
from pydantic_core import core_schema
from scipy import sparse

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

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, row: int) -> Array:
        return self.values[self.starts[row] : self.starts[row + 1]]

    def places(self, rows: Array, limit: int | None = None) -> tuple[Array, Array]:
        """Where the values of `rows` lie, and for each the place of its row in `rows`."""
        starts, stops = self.starts[rows], self.starts[rows + 1]
        return spans(starts, stops if limit is None else np.minimum(stops, starts + limit))

    def gather(self, rows: Array, limit: int | None = None) -> tuple[Array, Array]:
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
        stripes = scores[: len(scores) // (4 * count) * 4 * count].reshape(-1, 4 * count).max(0)
        floor = max(floor, np.partition(stripes, -count)[-count])
    places = np.flatnonzero(scores >= floor)
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def weighted_rows(matrix: Matrix, rows: Array, weights: Array, columns: Array) -> Array:
    """The weighted sum of a few rows, in the sorted `columns`."""
    places, owners = Ragged.of_matrix(matrix).places(rows)
    wanted = find(columns, matrix.indices[places]) + 1
    return np.bincount(wanted, matrix.data[places] * weights[owners], len(columns) + 1)[1:]
