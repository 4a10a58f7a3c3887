"""The demo's data: machine faults with known causes, hidden among copies and noise."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamsel.data.streams import Array, Labels

ROWS, NOISE_COLUMNS = 2_000, 2_000

# Each driver, with the shape of its effect.
DRIVERS = {
    "temperature": "linear",
    "oil_level": "linear",
    "voltage": "U-shaped",
    "humidity": "U-shaped",
    "vibration": "heavy-tailed",
    "load_peak": "heavy-tailed",
    "power_cut": "rare flag",
    "door_open": "rare flag",
}
CAUSES = {
    "overheating": ["temperature", "load_peak"],
    "seizure": ["oil_level", "temperature"],
    "bearing_wear": ["vibration", "oil_level"],
    "short_circuit": ["voltage", "humidity"],
    "reboot": ["power_cut", "voltage"],
    "corrosion": ["humidity", "door_open"],
}


class Planted(NamedTuple):
    """Columns in order of arrival. `sources` gives the driver behind each one that is not noise."""

    X: Array
    names: list[str]
    labels: Labels
    sources: dict[Hashable, str]

    def compare(self, selected: Sequence[Hashable]) -> dict[str, Any]:
        """Set a selection against the truth. A driver is found if it or one of its copies was kept."""
        kept = [self.sources[name] for name in selected if name in self.sources]
        return {
            "drivers": DRIVERS,
            "found": [driver for driver in DRIVERS if driver in kept],
            "missed": [driver for driver in DRIVERS if driver not in kept],
            "duplicates_kept": len(kept) - len(set(kept)),
            "noise_kept": len(selected) - len(kept),
        }


def plant(seed: int) -> Planted:
    """Generate the stream. Each driver comes with an exact copy and a noisy one."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((NOISE_COLUMNS + 3 * len(DRIVERS), ROWS)).T
    names = [f"noise_{place:04}" for place in range(X.shape[1])]
    places = rng.choice(X.shape[1], (len(DRIVERS), 3), replace=False)
    effects, sources = {}, dict[Hashable, str]()
    for (driver, shape), (noisy, *twins) in zip(DRIVERS.items(), places, strict=True):
        cause = rng.standard_normal(ROWS)
        values, effects[driver] = _shaped(shape, cause)
        blurred, _ = _shaped(shape, 0.9 * cause + 0.44 * rng.standard_normal(ROWS))
        # Nothing can tell exact twins apart, so the one that arrives first gets the driver's name.
        for place, suffix, column in (
            (min(twins), "", values),
            (max(twins), "_copy", values),
            (noisy, "_noisy", blurred),
        ):
            X[:, place], names[place], sources[driver + suffix] = column, driver + suffix, driver
    risks = np.column_stack([sum(effects[driver] for driver in drivers) for drivers in CAUSES.values()])
    faults = risks + 0.5 * rng.standard_normal(risks.shape) > 1
    return Planted(X, names, Labels(faults, list(CAUSES)), sources)


def _shaped(shape: str, cause: Array) -> tuple[Array, Array]:
    """Return what is measured of a normal cause, and its effect on the risk of a fault."""
    if shape == "U-shaped":
        return cause, (np.abs(cause) - 0.8) / 0.6
    if shape == "heavy-tailed":
        return np.exp(2.5 * cause), cause
    if shape == "rare flag":
        return 1.0 * (cause > 1.5), 3.0 * (cause > 1.5)
    return 50 + 10 * cause, cause
