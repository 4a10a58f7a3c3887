"""Feature weights, and how much nearer each row is to its own kind than to the other in the weighted space."""

import numpy as np
from scipy import linalg

from streamsel.streams import Array

RIDGE = 1.0
FITTED_CATEGORIES = 8
BLOCK_CELLS = 1 << 21


def coefficients(values: Array, nominal: Array, Y: Array) -> Array:
    """Return the size of each feature's coefficient, by label, in a ridge fit of the labels on the features."""
    design, owners = _design(values, nominal)
    design -= design.mean(axis=0)
    wide = design.shape[1] > len(design)
    gram = design @ design.T if wide else design.T @ design
    gram[np.diag_indices_from(gram)] += RIDGE
    factor, centred = linalg.cho_factor(gram, overwrite_a=True), Y - Y.mean(axis=0)
    fit = design.T @ linalg.cho_solve(factor, centred) if wide else linalg.cho_solve(factor, design.T @ centred)
    sizes = np.zeros((values.shape[1], Y.shape[1]))
    np.maximum.at(sizes, owners, np.abs(fit))
    return sizes


def _design(values: Array, nominal: Array) -> tuple[Array, Array]:
    """Return the columns of the fit and the feature behind each. Common categories, and being missing, get a 0/1."""
    missing = np.isnan(values)
    holed = np.flatnonzero(missing.any(axis=0))
    parts, owners = [_filled(values[:, ~nominal]), missing[:, holed]], [np.flatnonzero(~nominal), holed]
    for feature in np.flatnonzero(nominal):
        levels, first, counts = np.unique(values[~missing[:, feature], feature], return_index=True, return_counts=True)
        common = levels[np.lexsort((first, -counts))[:FITTED_CATEGORIES]]
        parts.append(values[:, [feature]] == common)
        owners.append(np.full(len(common), feature))
    return np.hstack(parts), np.concatenate(owners)


def _filled(values: Array) -> Array:
    known = ~np.isnan(values)
    return np.where(known, values, values.sum(axis=0, where=known) / np.maximum(known.sum(axis=0), 1))


def feature_weights(sizes: Array, significance: Array) -> Array:
    """Weigh the coefficients by label. The weights sum to the number of features."""
    weights = (sizes @ significance).round(12)
    return np.asarray(weights / weights.mean() if weights.any() else np.ones(len(weights)))


def margins(values: Array, nominal: Array, weights: Array, Y: Array, significance: Array) -> Array:
    """Return each row's distance to its nearest miss less that to its nearest hit, weighed by label, at least 0."""
    points = _filled(values[:, ~nominal]) * weights[~nominal]
    codes = np.nan_to_num(values[:, nominal].T, nan=-np.inf)
    norms, count = (points**2).sum(axis=1), len(values)
    result = np.empty(count)
    width = max(BLOCK_CELLS // count, 1)
    for start in range(0, count, width):
        block = np.arange(start, min(start + width, count))
        squares = points @ (-2 * points[block].T)
        squares += norms[:, None]
        squares += norms[block]
        # The root would blow up the round-off between equal rows.
        squares[squares < 1e-13 * norms.max()] = 0
        for code, weight in zip(codes, weights[nominal], strict=True):
            squares += (code[:, None] != code[block]) * weight**2
        squares[block, block - start] = np.inf
        result[block] = significance @ _label_margins(squares, Y, block)
    return np.maximum(result, 0)


def _label_margins(squares: Array, Y: Array, block: Array) -> Array:
    """Return labels by rows of the block. A row with no hit or no miss for a label has no margin there."""
    nearest, least = squares.argmin(axis=0), squares.min(axis=0)
    result = np.empty((Y.shape[1], len(block)))
    for label, carried in enumerate(Y.T):
        rare = carried if 2 * carried.sum() <= len(carried) else ~carried
        to_rare, to_common = squares[rare].min(axis=0, initial=np.inf), least.copy()
        # Most rows have already met the common value in their nearest neighbour.
        others = np.flatnonzero(rare[nearest])
        to_common[others] = squares.take(others, axis=1)[~rare].min(axis=0)
        with np.errstate(invalid="ignore"):
            result[label] = (np.sqrt(to_common) - np.sqrt(to_rare)) * np.where(rare[block], 1, -1)
    return np.where(np.isfinite(result), result, 0)
