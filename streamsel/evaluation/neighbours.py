"""Exact nearest neighbours, a block of rows at a time."""

import numpy as np

from streamsel._jit import kernel
from streamsel.data.streams import Array
from streamsel.evaluation.space import Points

BLOCK_CELLS = 2_000_000
# Distances this close, relative to the norms, are a tie, so that round-off in BLAS decides nothing.
TIE = 1e-12


def nearest(queries: Points, known: Points, k: int, *, skip_self: bool = False) -> Array:
    """Return each query's `k` nearest known rows, nearest first. Ties go to the earlier row.

    With `skip_self`, the queries are the known rows, and none is its own neighbour.
    """
    found = np.empty((len(queries.norms), k), dtype=np.int64)
    known_sparse = known.sparse.T.tocsr()
    step = max(1, BLOCK_CELLS // len(known.norms))
    for start in range(0, len(found), step):
        block = slice(start, start + step)
        products = queries.dense[block] @ known.dense.T
        if known_sparse.nnz:
            products += (queries.sparse[block] @ known_sparse).toarray()
        _keep_nearest(products, queries.norms[block], known.norms, start, skip_self, found[block])
    return found


@kernel
def _keep_nearest(
    products: Array, query_norms: Array, known_norms: Array, start: int, skip_self: bool, found: Array
) -> None:
    k = found.shape[1]
    best = np.empty(k)
    for query in range(len(found)):
        for place in range(k):
            best[place] = np.inf
        for row in range(len(known_norms)):
            norms = query_norms[query] + known_norms[row]
            distance = norms - 2 * products[query, row]
            padded = distance + TIE * norms
            if padded >= best[k - 1] or (skip_self and row == start + query):
                continue
            place = k - 1
            while place > 0 and padded < best[place - 1]:
                best[place] = best[place - 1]
                found[query, place] = found[query, place - 1]
                place -= 1
            best[place] = distance
            found[query, place] = row
