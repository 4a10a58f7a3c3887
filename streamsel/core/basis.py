"""The terms that a feature brings: its own code, then shapes and products that the residuals call for."""

import math

from streamsel._jit import int64, step
from streamsel.core.binning import MISSING, MOST_BINS, ORDERED, Entries
from streamsel.core.counting import PackedLabels
from streamsel.core.fine import FINEST, whole
from streamsel.core.information import critical_statistic
from streamsel.core.model import STALE, Model, group_terms, noise_variance
from streamsel.core.probes import PROBES, SUM
from streamsel.core.regression import MOST_PENDING, MOST_TERMS, project, update
from streamsel.core.residuals import best_split, mid_ranks, residual_statistic
from streamsel.core.slots import NOBODY, Slots
from streamsel.core.terms import (
    HEIGHT,
    LARGEST_RANK,
    SLOPE,
    STEEP,
    correlate,
    dot,
    evaluate,
    fill_cross,
    span,
    standardise_products,
    standardise_term,
    store_codes,
)
from streamsel.data.streams import Array

# A term of which the others leave less than this share is a copy of them.
COPY = 1e-3
# The log of the chance at which a further shape, or a product, is taken.
SHAPE_BAR, PRODUCT_BAR = math.log(1e-2), math.log(1e-3)
# The statistic at which a split is taken, and the degrees of freedom that the search for it counts as.
SPLIT_STATISTIC, SPLIT_FREEDOM = 20.0, 4.0
# A further term must explain this share of what is left of its output.
LEAST_SHARE = 4e-3
# In a review, a term is tried only if it would explain that much with this share of it new.
USUAL_NOVELTY = 0.25
# A bin's mean is shrunk as if the bin had this many more rows, all average.
PRIOR_ROWS = 2.0


@step
def open_term(slot: int, freedom: float, pending: int, model: Model) -> int:
    """Put a blank term on trial and return it, or `NOBODY` if none is free."""
    terms = model.terms
    for term in range(len(terms.owners)):
        if terms.owners[term] == NOBODY:
            terms.owners[term], terms.freedoms[term] = slot, freedom
            terms.partners[term, 0] = terms.partners[term, 1] = NOBODY
            model.trial.terms[pending] = term
            for b in range(MOST_BINS):
                terms.lines[term, HEIGHT, b] = terms.lines[term, SLOPE, b] = 0.0
            return term
    return NOBODY


@step
def fill_codes(pending: int, column: Entries, model: Model, slots: Slots) -> None:
    term, values = model.trial.terms[pending], model.trial.values[pending, : len(column.rows)]
    evaluate(term, column, model.terms, slots, model.ranks, values)
    standardise_term(term, values, model.terms)


@step
def cross_term(pending: int, column: Entries, hits: Array, target: PackedLabels, model: Model) -> None:
    trial = model.trial
    fill_cross(trial.terms[pending], column, trial.values[pending], hits, target, model.terms, trial.sums)


@step
def measure_term(pending: int, column: Entries, hits: Array, target: PackedLabels, model: Model, slots: Slots) -> None:
    """Work out the codes of a term on trial, and their products with the outputs."""
    fill_codes(pending, column, model, slots)
    cross_term(pending, column, hits, target, model)


@step
def relate_term(pending: int, column: Entries, model: Model) -> float:
    """Work out its products with the other terms. Return the share of it that they do not hold."""
    terms, trial, listed = model.terms, model.trial, len(column.rows)
    term, values = trial.terms[pending], trial.values[pending, :listed]
    correlate(term, column.rows, values, terms, trial.products)
    for earlier in range(pending):
        terms.gram[term, trial.terms[earlier]] = dot(values, trial.values[earlier, :listed])
    standardise_products(term, terms)
    return project(pending, terms, model.fit, trial) if terms.scales[term] else 0.0


@step
def commit(pending: int, column: Entries, model: Model) -> None:
    """Take the terms on trial into the fit."""
    trial = model.trial
    for tried in range(pending):
        last = pending - 1 - tried  # Only the later term of two knows their product.
        store_codes(trial.terms[last], column.rows, trial.values[last], model.terms)
        update(trial.loadings[tried, : span(model.terms.owners)], trial.left[tried], 1.0, model.fit)
        model.state[STALE] = True


@step
def discard(pending: int, model: Model) -> None:
    for tried in range(pending):
        model.terms.owners[model.trial.terms[tried]] = NOBODY


@step
def draw_line(means: Array, column: Entries, sizes: Array, centres: Array, line: Array) -> None:
    """Fill a term's `line` through the bins' `means`, sloping toward the neighbours where there are fine values."""
    origin, reach = means[column.base] if sizes[column.base] else 0.0, 1e-300
    for b in range(column.width):
        reach = max(reach, abs(means[b] - origin) * (sizes[b] > 0))
    scale, before = FINEST / 2 / reach, NOBODY
    for b in range(column.width):
        if sizes[b]:
            slope, after = 0.0, b + 1
            while after < column.width and not sizes[after]:
                after += 1
            if len(column.fine) and column.kind == ORDERED and b != MISSING:
                low, high = b if before == NOBODY else before, after if after < column.width else b
                slope, before = (means[high] - means[low]) / max(centres[high] - centres[low], 1.0), b
            line[HEIGHT, b] = whole((means[b] - origin - slope * centres[b]) * scale)
            line[SLOPE, b] = slope * scale


@step
def number_means(column: Entries, sizes: Array, target: PackedLabels, out: Array, room: Array) -> None:
    """Fill in each bin's mean of the numeric target that the bins tell apart best."""
    most = -1.0
    for number in range(len(target.numbers)):
        output, spread, rest = len(target.weights) + number, 0.0, 0.0
        for b in range(column.width):
            room[b] = 0.0
        for i in range(len(column.rows)):
            room[column.bins[i]] += target.numbers[number, column.rows[i]] - target.means[output]
        for b in range(column.width):
            rest -= room[b]
        room[column.base] += rest
        for b in range(column.width):
            spread += target.loss_weights[output] * room[b] ** 2 / max(sizes[b], 1)
        if spread > most:
            most = spread
            for b in range(column.width):
                out[b] = room[b] / (sizes[b] + PRIOR_ROWS)


@step
def first_line(term: int, column: Entries, sizes: Array, target: PackedLabels, model: Model) -> None:
    """For numeric targets: a number as itself, with missing as average, and a category as its levels' means."""
    line, present, total, filled, varies = model.terms.lines[term], 0, 0.0, 0, False
    for b in range(MISSING + 1, column.width):
        present, filled = present + sizes[b], filled + (sizes[b] > 0)
    for i in range(len(column.fine)):
        total, varies = total + column.fine[i], varies | (column.fine[i] != 0)
    if column.kind == ORDERED and filled > 1 and varies:
        is_base_missing = column.base == MISSING and len(column.rows) < target.rows
        line[HEIGHT, MISSING] = 0.0 if is_base_missing else total / present
        for b in range(MISSING + 1, column.width):
            line[HEIGHT, b], line[SLOPE, b] = (-total / present / 2, 0.5) if is_base_missing else (0.0, 1.0)
    else:
        number_means(column, sizes, target, model.code.shape, model.code.steps)
        for b in range(column.width):
            model.code.steps[b] = 0.0  # The code is level within each bin, so the bins' centres do not matter.
        draw_line(model.code.shape, column, sizes, model.code.steps, line)
        model.terms.freedoms[term] = filled - 1.0 + (sizes[MISSING] > 0)


@step
def fill_ranks(slot: int, column: Entries, sizes: Array, target: PackedLabels, model: Model) -> None:
    """Fill in what a feature brings to a product: its own code, or for a number on numbers its ranks, centred."""
    scores, heights, mean, reach = model.code.steps, model.terms.lines[model.firsts[slot], HEIGHT], 0.0, 1e-300
    mid_ranks(sizes[: column.width], scores)
    is_line = False
    for b in range(column.width):
        is_line |= column.kind == ORDERED and len(target.numbers) > 0 and sizes[b] > 0 and scores[b] != 0
    for b in range(column.width):
        scores[b] = scores[b] if is_line else heights[b]
        mean += scores[b] * sizes[b] / len(model.terms.codes)
    for b in range(column.width):
        reach = max(reach, abs(scores[b] - mean) * (sizes[b] > 0))
    for b in range(MOST_BINS):
        model.ranks[slot, b] = whole((scores[b] - mean) / reach * LARGEST_RANK) if b < column.width and sizes[b] else 0


@step
def try_further_terms(
    slot: int, rival: int, pending: int, column: Entries, target: PackedLabels, model: Model, slots: Slots
) -> int:
    """Try more terms for the column last probed, and return the count on trial.

    A feature that may replace the member in `rival` first follows that one's terms, since the residuals no longer
    show them. Then come a split, and the shapes and products that the probes suggest, likeliest first.
    """
    probes, terms, groups = model.probes, model.terms, model.groups
    group_terms(terms, groups)
    is_member = pending == 0
    inherited, failures = groups[rival, -1] if rival != NOBODY else 0, 0
    for turn in range(inherited + 1 + MOST_PENDING):
        if pending == MOST_PENDING or groups[slot, -1] == MOST_TERMS or failures == 2:
            break
        term = open_term(slot, 1.0, pending, model)
        if term == NOBODY:
            break
        output, bar = NOBODY, 0.0
        if turn < inherited:
            is_drawn = follow_term(term, groups[rival, turn], rival, column, slots.bins, model)
        elif turn == inherited:
            is_drawn, output, bar = draw_split(term, column, model), probes.outputs[0], PRODUCT_BAR
        else:
            probe = likeliest(probes.chances, probes.outputs)
            output, bar = probes.outputs[probe], SHAPE_BAR if probes.partners[probe, 0] == NOBODY else PRODUCT_BAR
            is_drawn = probes.chances[probe] <= bar
            failures += not is_drawn
            if is_drawn:
                follow_probe(term, probe, column, model)
            probes.chances[probe] = 0.0
        for partner in terms.partners[term]:
            is_drawn &= partner == NOBODY or (partner != slot and groups[partner, -1] < MOST_TERMS)
        if is_drawn:
            fill_codes(pending, column, model, slots)
            if (
                (not is_member or may_pay(pending, output, column, target, model))
                and is_new(pending, column, target, model)
                and (output == NOBODY or pays(pending, output, bar, target, model))
            ):
                pending += 1
                group_terms(terms, groups)
                continue
            failures += turn > inherited
        terms.owners[term] = NOBODY
    return pending


@step
def likeliest(chances: Array, outputs: Array) -> int:
    best = 0
    for probe in range(PROBES):
        best = probe if outputs[probe] != NOBODY and chances[probe] < chances[best] else best
    return best


@step
def may_pay(pending: int, output: int, column: Entries, target: PackedLabels, model: Model) -> bool:
    """On many rows, nearly any shape is beyond chance and few are large. This spares the rest their products."""
    term, terms = model.trial.terms[pending], model.terms
    statistic = residual_statistic(
        column.rows, model.trial.values[pending], terms.totals[term], terms.scales[term], output, model.probes
    )
    return bool(statistic >= USUAL_NOVELTY * LEAST_SHARE * target.rows / target.effects[output])


@step
def is_new(pending: int, column: Entries, target: PackedLabels, model: Model) -> bool:
    """Work out the products of a further term on trial, and tell whether it is more than a copy."""
    cross_term(pending, column, model.no_hits, target, model)
    return relate_term(pending, column, model) > COPY


@step
def pays(pending: int, output: int, bar: float, target: PackedLabels, model: Model) -> bool:
    term = model.trial.terms[pending]
    critical = model.effects[model.terms.owners[term]] * critical_statistic(bar, model.terms.freedoms[term])
    needed = max(critical, LEAST_SHARE * target.rows / target.effects[output]) * noise_variance(
        output, pending, target, model
    )
    return bool(model.trial.left[pending, output] ** 2 > needed)


@step
def draw_split(term: int, column: Entries, model: Model) -> bool:
    """Draw a step where the residuals jump, which may lie between the cuts. It is 0 on the side of the base."""
    if column.kind != ORDERED or column.width < 6 or not len(column.fine) or model.probes.outputs[0] == NOBODY:
        return False
    statistic, split = best_split(column, int64(0), model.probes)
    line, model.terms.freedoms[term] = model.terms.lines[term], SPLIT_FREEDOM
    for b in range(column.width):
        line[SLOPE, b] = STEEP if split > 0 else -STEEP
        line[HEIGHT, b] = -split * line[SLOPE, b]
    return statistic > SPLIT_STATISTIC


@step
def follow_probe(term: int, probe: int, column: Entries, model: Model) -> None:
    """A shape follows the bins' mean residuals, as in backfitting. So may a product, as a varying coefficient."""
    probes, terms, means = model.probes, model.terms, model.code.shape
    filled, mean = 0, probes.moments[SUM, probe] / len(terms.codes)
    terms.partners[term, 0], terms.partners[term, 1] = probes.partners[probe, 0], probes.partners[probe, 1]
    is_plain = terms.partners[term, 0] != NOBODY and probes.freedoms[probe] == 1
    for b in range(column.width):
        means[b] = (probes.sums[b, probe] - probes.sizes[b] * mean) / (probes.sizes[b] + PRIOR_ROWS)
        means[b], filled = probes.ranks[b] if is_plain else means[b], filled + (probes.sizes[b] > 0)
    draw_means(term, means, column, model)
    terms.freedoms[term] = 2.0 if is_plain else max(filled - 2.0, 2.0)  # A product is the best of many.


@step
def follow_term(term: int, theirs: int, member: int, column: Entries, bins: Array, model: Model) -> bool:
    """Draw the nearest thing to one of a member's further terms, by least squares in each bin."""
    terms, means, squares = model.terms, model.code.shape, model.code.steps
    if theirs == model.firsts[member]:
        return False
    for side in range(2):
        partner = terms.partners[theirs, side]
        terms.partners[term, side] = terms.owners[theirs] if partner == member else partner
    terms.freedoms[term] = terms.freedoms[theirs]
    for b in range(column.width):
        means[b], squares[b] = 0.0, 1e-9
    for i in range(len(column.rows)):
        row, b = column.rows[i], column.bins[i]
        factor = 1.0
        for partner in terms.partners[term]:
            factor *= 1 if partner == NOBODY else model.ranks[partner, bins[partner, row]]
        means[b], squares[b] = means[b] + factor * terms.codes[row, theirs], squares[b] + factor**2
    for b in range(column.width):
        means[b] /= squares[b]
    draw_means(term, means, column, model)
    return True


@step
def draw_means(term: int, means: Array, column: Entries, model: Model) -> None:
    sizes, line = model.probes.sizes, model.terms.lines[term]
    if model.terms.partners[term, 0] == NOBODY:
        draw_line(means, column, sizes, model.probes.centres, line)
        return
    origin, reach = means[column.base] if len(column.rows) < len(model.terms.codes) else 0.0, 1e-300
    for b in range(column.width):
        reach = max(reach, abs(means[b] - origin) * (sizes[b] > 0))
    for b in range(column.width):
        line[HEIGHT, b] = whole((means[b] - origin) / reach * LARGEST_RANK) if sizes[b] else 0.0
