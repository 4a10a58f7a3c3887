"""Feature weights by ridge regression, and each row's hypothesis margin, as in Relief, in the weighted space."""

import numpy as np

from streamsel._jit import bare_kernel, int64, small_step
from streamsel.data.streams import Array

RIDGE = 1.0
FITTED_CATEGORIES = 8
# The usual sample is one block, whose symmetry halves the product.
BLOCK_CELLS = 1 << 22
# So many nearest rows hold a hit and a miss for all but the rare labels.
NEAREST = 24
# Beside 0 and 1 in a matrix of labels.
UNKNOWN = 2


def coefficients(values: Array, nominal: Array, Y: Array) -> Array:
    """Return the size of each feature's coefficient, by label, in a ridge fit of the labels on the features."""
    design, owners = _design(values, nominal)
    design -= design.mean(axis=0)
    wide = design.shape[1] > len(design)
    gram = design @ design.T if wide else design.T @ design
    gram[np.diag_indices_from(gram)] += RIDGE
    # An unknown label is at its mean, where it pulls the fit no way.
    known = Y != UNKNOWN
    centred = np.where(known, Y - Y.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1), 0.0)
    # scipy's solvers have threads of their own, which would fight those that numpy's product leaves spinning.
    fit = design.T @ np.linalg.solve(gram, centred) if wide else np.linalg.solve(gram, design.T @ centred)
    sizes = np.zeros((values.shape[1], Y.shape[1]))
    np.maximum.at(sizes, owners, np.abs(fit))
    return sizes


def _design(values: Array, nominal: Array) -> tuple[Array, Array]:
    """Return the columns of the fit and the feature behind each. Common categories, and being missing, get a 0/1."""
    missing = np.isnan(values)
    holed = np.flatnonzero(missing.any(axis=0))
    parts, owners = [_filled(values, ~nominal), missing[:, holed]], [np.flatnonzero(~nominal), holed]
    for feature in np.flatnonzero(nominal):
        levels, first, counts = np.unique(values[~missing[:, feature], feature], return_index=True, return_counts=True)
        common = levels[np.lexsort((first, -counts))[:FITTED_CATEGORIES]]
        parts.append(values[:, [feature]] == common)
        owners.append(np.full(len(common), feature))
    return np.hstack(parts), np.concatenate(owners)


def _filled(values: Array, chosen: Array) -> Array:
    """Return the chosen columns, with their means for what is missing."""
    values = values if chosen.all() else values.compress(chosen, axis=1)
    if (known := values == values).all():
        return values
    return np.where(known, values, values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1))


def feature_weights(sizes: Array, significance: Array) -> Array:
    """Weigh the coefficients by label. The weights sum to the number of features."""
    weights = (sizes @ significance).round(12)
    return np.asarray(weights / weights.mean() if weights.any() else np.ones(len(weights)))


def margins(values: Array, nominal: Array, weights: Array, Y: Array, significance: Array) -> Array:
    """Return each row's distance to its nearest miss less that to its nearest hit, weighed by label, at least 0.

    That is over the labels that the row has. A row with none of these takes the mean margin of the others.
    """
    points = _filled(values, ~nominal) * weights[~nominal]
    codes = np.ascontiguousarray(np.nan_to_num(values[:, nominal].T, nan=-np.inf))
    norms, count, Y = np.vecdot(points, points), len(values), np.ascontiguousarray(Y.T, np.uint8)
    by_class, bounds = Y.argsort(kind="stable"), (Y[:, None] < np.arange(3)[:, None]).sum(axis=2)
    result, near = np.empty(count), np.empty(min(NEAREST, count), np.intp)
    height = max(BLOCK_CELLS // count, 1)
    for start in range(0, count, height):
        squares = points[start : start + height] @ points.T
        _to_distances(squares, norms, 1e-13 * norms.max(), start)
        _add_hamming(codes, weights[nominal] ** 2, start, squares)
        _hypothesis_margins(squares, start, Y, by_class, bounds, significance, near, result)
    result = np.maximum(result, 0)
    if (Y == UNKNOWN).any() and (has := (shares := significance @ (Y != UNKNOWN)) > 0).any():
        result[has] /= shares[has]
        result[~has] = result[has].mean()
    return result


@bare_kernel
def _to_distances(products: Array, norms: Array, least: float, start: int) -> None:
    """Turn the inner products of the rows from `start` on into squared distances. A row is far from itself."""
    for row in range(len(products)):
        own = norms[start + row]
        for other in range(len(norms)):
            square = -2 * products[row, other] + norms[other] + own
            # The root would blow up the round-off between equal rows.
            products[row, other] = 0.0 if square < least else square
        products[row, start + row] = np.inf


@bare_kernel
def _add_hamming(codes: Array, costs: Array, start: int, squares: Array) -> None:
    """Add the weighted Hamming distance, over the nominal features, from each row from `start` on to every row."""
    for row in range(len(squares)):
        for feature in range(len(codes)):
            own, cost = codes[feature, start + row], costs[feature]
            for other in range(squares.shape[1]):
                squares[row, other] += cost if codes[feature, other] != own else 0.0


@bare_kernel
def _hypothesis_margins(
    squares: Array, start: int, Y: Array, by_class: Array, bounds: Array, significance: Array, near: Array, out: Array
) -> None:
    """`Y` is labels by rows, and `by_class` has each label's rows that are 0 and then 1, between its `bounds`.

    A row with no hit or no miss for a label has no margin there.
    """
    for row in range(len(squares)):
        _find_nearest(squares[row], near)
        out[start + row] = 0.0
        for label in range(len(Y)):
            own = int64(Y[label, start + row])
            if own != UNKNOWN:
                hit = _nearest_of(own, squares[row], near, Y[label], by_class[label], bounds[label])
                miss = _nearest_of(1 - own, squares[row], near, Y[label], by_class[label], bounds[label])
                if max(hit, miss) < np.inf:
                    out[start + row] += significance[label] * (np.sqrt(miss) - np.sqrt(hit))


@small_step
def _find_nearest(squares: Array, near: Array) -> None:
    """Fill `near` with the nearest rows in order, by insertion."""
    bar = np.inf
    for other in range(len(squares)):
        if squares[other] < bar or other < len(near):
            place = min(other, len(near) - 1)
            while place and squares[near[place - 1]] > squares[other]:
                near[place] = near[place - 1]
                place -= 1
            near[place] = other
            bar = squares[near[min(other, len(near) - 1)]]


@small_step
def _nearest_of(value: int, squares: Array, near: Array, carried: Array, by_class: Array, bounds: Array) -> float:
    """Return the least square to a row of a class. One that no near row is of is mostly small, and is searched."""
    for other in near:
        if carried[other] == value:
            return float(squares[other])
    least = np.inf
    for place in range(bounds[value], bounds[value + 1]):
        least = min(least, squares[by_class[place]])
    return least
