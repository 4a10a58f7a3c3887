"""What sentences call that which a selection explains."""

from streamsel.data.targets import Targets


def subject(labels: Targets) -> str:
    """Return "target" for one numeric target, "targets" if there is more beside one, and else "labels"."""
    if not labels.number_names:
        return "labels"
    return "targets" if labels.sources.any() else "target"
