"""The fit, made again from the columns and the terms' lines."""

from streamsel._jit import bare_kernel, int64, step
from streamsel._reference import by_reference
from streamsel.core.basis import commit, measure_term, relate_term
from streamsel.core.binning import Binned, entries_of
from streamsel.core.counting import PackedLabels
from streamsel.core.model import Model, fill_worths
from streamsel.core.slots import NOBODY, Slots, unpack
from streamsel.data.streams import Array

# Terms return in another order than they came, so one may seem far less new than the rule had asked.
LEAST_NOVELTY = 1e-11


def rebuild(model: Model, target: PackedLabels, slots: Slots, room: Binned) -> bool:
    """Fill in all that follows from the terms. Return False if one is constant, or a copy of others."""
    owners = model.terms.owners.copy()
    model.terms.owners[:] = NOBODY
    return _rebuild(model, target, slots, room, owners)


@bare_kernel
def _rebuild(model: Model, target: PackedLabels, slots: Slots, room: Binned, owners: Array) -> bool:
    # The work is in a step, because beside `by_reference` numba drops a write to a field that is not read again.
    return enter_terms(by_reference(model), by_reference(target), by_reference(slots), by_reference(room), owners)


@step
def enter_terms(model: Model, target: PackedLabels, slots: Slots, room: Binned, owners: Array) -> bool:
    """Take each term through the steps that first made it. Its products are exact, and so come out the same."""
    first = int64(0)
    for term in range(len(owners)):
        if owners[term] != NOBODY:
            model.terms.owners[term], model.trial.terms[first] = owners[term], term
            unpack(owners[term], slots, room)
            column = entries_of(room, first)
            measure_term(first, column, model.no_hits, target, model, slots)
            if not relate_term(first, column, model) > LEAST_NOVELTY:
                return False
            commit(first + 1, column, model)
    fill_worths(first, target, model, model.worths)
    return True
