"""Work on matrices of hashed features, where SciPy's own way would take time for each of the many empty columns."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from memsync_pipeline.intelligence.topics.embedders import Vectors

_DENSE_ROWS = 128
"""Few rows have few columns between them, so a dense copy of this many is small."""


def add_dot_products(totals: Vectors, left: csr_array, right: csr_array) -> None:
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
        totals[:, start:end] += _only_columns(left, columns) @ dense


def without_empty_columns(matrix: csr_array) -> csr_array:
    columns, places = np.unique(matrix.indices, return_inverse=True)
    return csr_array((matrix.data, places, matrix.indptr), (matrix.shape[0], len(columns)))


def unit_sparse_rows(matrix: csr_array) -> csr_array:
    """Scales the rows in place."""
    rows = _row_of_each_value(matrix)
    matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2)).astype(np.float32)[rows]
    return matrix


def _only_columns(matrix: csr_array, columns: NDArray[np.integer]) -> csr_array:
    numbers = np.zeros(matrix.shape[1], np.int32)
    numbers[columns] = np.arange(1, len(columns) + 1)
    renumbered = numbers[matrix.indices]
    kept = np.flatnonzero(renumbered > 0)
    starts = np.searchsorted(kept, matrix.indptr).astype(np.int32)
    return csr_array((matrix.data[kept], renumbered[kept] - 1, starts), (matrix.shape[0], len(columns)))


def _row_of_each_value(matrix: csr_array) -> NDArray[np.int64]:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
