"""Sparse matrices of hashed features or tokens.

SciPy takes longer to import than a small refresh takes to run, and spends time on each of the many empty columns. So
placing a few memories uses NumPy alone, and products leave out the empty columns first.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FEW_ROWS = 200
_DENSE_ROWS = 128
"""Few rows have few columns between them, so a dense copy of this many is small."""


class SparseRows(NamedTuple):
    """A matrix in compressed rows, with SciPy's names for the parts."""

    data: NDArray[np.float32]
    indices: NDArray[np.integer]
    indptr: NDArray[np.integer]
    shape: tuple[int, int]


def to_scipy(matrix: SparseRows) -> "csr_array":
    from scipy.sparse import csr_array

    return csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)


def from_scipy(matrix: "csr_array") -> SparseRows:
    return SparseRows(matrix.data, matrix.indices, matrix.indptr, matrix.shape)


def ones_at(columns: NDArray[np.integer], counts: Sequence[int], width: int) -> SparseRows:
    """Each row takes its count of `columns`, in turn."""
    return SparseRows(np.ones(len(columns), np.float32), columns, np.cumsum([0, *counts]), (len(counts), width))


def stacked(top: SparseRows, bottom: SparseRows) -> SparseRows:
    return SparseRows(
        np.concatenate([top.data, bottom.data]),
        np.concatenate([top.indices, bottom.indices]),
        np.concatenate([top.indptr[:-1], len(top.data) + bottom.indptr]),
        (top.shape[0] + bottom.shape[0], top.shape[1]),
    )


def times(matrix: SparseRows, dense: NDArray[np.float32]) -> NDArray[np.float32]:
    """`matrix @ dense`."""
    if matrix.shape[0] > _FEW_ROWS:
        return np.asarray(to_scipy(matrix) @ dense)
    product = np.empty((matrix.shape[0], dense.shape[1]), np.float32)
    for row, (start, end) in enumerate(pairwise(matrix.indptr.tolist())):
        product[row] = (matrix.data[start:end, None] * dense[matrix.indices[start:end]]).sum(axis=0)
    return product


def add_dot_products(totals: NDArray[np.float32], left: SparseRows, right: SparseRows) -> None:
    """`totals += left @ right.T`. The product is mostly dense, and several times faster taken as such."""
    in_left = np.zeros(left.shape[1], np.bool_)
    in_left[left.indices] = True
    rows = _row_of_each_value(right)
    for start in range(0, right.shape[0], _DENSE_ROWS):
        end = min(start + _DENSE_ROWS, right.shape[0])
        first, last = right.indptr[start], right.indptr[end]
        shared = first + np.flatnonzero(in_left[right.indices[first:last]])
        columns, places = np.unique(right.indices[shared], return_inverse=True)
        dense = np.zeros((len(columns), end - start), np.float32)
        dense[places, rows[shared] - start] = right.data[shared]
        totals[:, start:end] += times(_only_columns(left, columns), dense)


def without_empty_columns(matrix: SparseRows) -> SparseRows:
    columns, places = np.unique(matrix.indices, return_inverse=True)
    return SparseRows(matrix.data, places, matrix.indptr, (matrix.shape[0], len(columns)))


def unit_sparse_rows(matrix: SparseRows) -> SparseRows:
    rows = _row_of_each_value(matrix)
    lengths = np.sqrt(np.bincount(rows, matrix.data**2)).astype(np.float32)
    return matrix._replace(data=matrix.data / lengths[rows])


def _only_columns(matrix: SparseRows, columns: NDArray[np.integer]) -> SparseRows:
    numbers = np.zeros(matrix.shape[1], np.int32)
    numbers[columns] = np.arange(1, len(columns) + 1)
    renumbered = numbers[matrix.indices]
    kept = np.flatnonzero(renumbered > 0)
    starts = np.searchsorted(kept, matrix.indptr).astype(np.int32)
    return SparseRows(matrix.data[kept], renumbered[kept] - 1, starts, (matrix.shape[0], len(columns)))


def _row_of_each_value(matrix: SparseRows) -> NDArray[np.int64]:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
