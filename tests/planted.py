"""Data whose true drivers are known."""

import numpy as np


def driver(kind, rows, rng):
    """Return a column and its standardised effect on the labels."""
    x = rng.normal(size=rows)
    if kind == "linear":
        effect = x
    elif kind == "u-shaped":
        effect = np.abs(x)
    elif kind == "heavy-tailed":
        x = rng.standard_cauchy(rows) if rng.random() < 0.5 else np.exp(2 * x)
        effect = np.arcsinh(x)
    else:
        x = effect = (rng.random(rows) < rng.uniform(0.02, 0.1)).astype(float)
    return x, (effect - effect.mean()) / effect.std()


def noisy_copy(x, level, rng):
    if set(x) <= {0, 1}:
        return np.where(rng.random(len(x)) < level / 2, rng.permutation(x), x)
    return x + level * np.subtract(*np.percentile(x, [75, 25])) * rng.normal(size=len(x))


def planted(seed, rows=5000, noise=5000, labels=10, blur=1.0, levels=(0.1, 0.5)):
    """Return X, Y and names: (driver number, form) for the 20 drivers' columns and (None, number) for noise."""
    rng = np.random.default_rng(seed)
    columns, names, scores = [], [], blur * rng.normal(size=(rows, labels))
    for number, kind in enumerate(["linear", "u-shaped", "heavy-tailed", "flag"] * 5):
        x, effect = driver(kind, rows, rng)
        for label in {number % labels, rng.integers(labels)}:
            scores[:, label] += rng.choice([-1, 1]) * rng.uniform(0.7, 1.5) * effect
        columns += [x, x.copy(), *(noisy_copy(x, level, rng) for level in levels)]
        names += [(number, form) for form in ("itself", "exact", *levels)]
    cuts = [np.quantile(score, rng.uniform(0.5, 0.95)) for score in scores.T]
    others = rng.standard_normal((noise, rows))
    others[::4] = others[::4] > 1.7
    names += [(None, number) for number in range(noise)]
    order = rng.permutation(len(names))
    return np.vstack([columns, others])[order].T, scores > cuts, [names[i] for i in order]
