"""Clusters of labels, how much each label matters in its cluster, and each cluster's share of the picks."""

import numpy as np
from scipy import linalg

from streamsel.data.streams import Array

# Round-off in the eigenvectors must not break a tie.
DECIMALS = 9


def label_clusters(graph: Array, count: int) -> list[Array]:
    """Cut the label graph into at most `count` clusters, largest first, by normalised spectral clustering."""
    strength = graph.sum(axis=1)
    linked = np.flatnonzero(strength > 0)
    owners = np.zeros(len(graph), np.intp)
    if (count := min(count, len(linked))) > 1:
        root = np.sqrt(strength[linked])
        affinity = graph[np.ix_(linked, linked)] / root / root[:, None]
        points = linalg.eigh(affinity, subset_by_index=(len(linked) - count, len(linked) - 1))[1]
        found = _k_means(points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9), count)
        # A label with no edge has no place in the spectrum, so it joins the largest cluster.
        owners[:] = np.bincount(found).argmax()
        owners[linked] = found
    clusters = [np.flatnonzero(owners == owner) for owner in np.unique(owners)]
    return sorted(clusters, key=lambda labels: (-len(labels), labels[0]))


def _k_means(points: Array, count: int) -> Array:
    """Lloyd's algorithm from a farthest-first start, so that no seed is needed."""
    centres = points.mean(axis=0, keepdims=True)
    for found in range(count):
        centres = np.vstack([centres[:found], points[_distances(points, centres).min(axis=1).argmax()]])
    owners = np.full(len(points), -1)
    for _ in range(100):
        owners, before = _distances(points, centres).argmin(axis=1), owners
        if (owners == before).all():
            break
        centres = np.array([points[owners == owner].mean(axis=0) for owner in np.unique(owners)])
    return owners


def _distances(points: Array, centres: Array) -> Array:
    return np.column_stack([((points - centre) ** 2).sum(axis=1) for centre in centres]).round(DECIMALS)


def label_significance(graph: Array) -> Array:
    """Return each label's share of the information within a cluster, or equal shares where there is none."""
    strength = graph.sum(axis=1)
    return np.asarray(strength / strength.sum() if strength.any() else np.full(len(graph), 1 / len(graph)))


def turns(sizes: list[int], places: int) -> list[int]:
    """Share the places by largest remainder, and return the cluster whose turn it is at each."""
    quotas, remainders = np.divmod(places * np.array(sizes), sum(sizes))
    quotas[np.argsort(-remainders, kind="stable")[: places - quotas.sum()]] += 1
    return [cluster for turn in range(quotas.max()) for cluster in np.flatnonzero(quotas > turn).tolist()]
