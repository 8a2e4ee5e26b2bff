"""Is a change real? Intervals and tests on the logarithm of time ratios."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from tracedoctor.comparison.strata import Side, Strata, column_means
from tracedoctor.grouped import ratio
from tracedoctor.parsers.arrays import Array

FALSE_ALARM_RATE = 0.01
BETWEEN_RUNS = 0.015
"""The noise from run to run that is assumed where there are no repeats to show it."""
SINGLE_MEASUREMENT = 0.10
"""The noise that is assumed of a kernel that ran once."""
_LEAST_NOISE = 0.002
_MANY = 1e6


@dataclass
class Estimates:
    """Arrays over kernels."""

    base: Array
    new: Array
    ratio: Array
    low: Array
    high: Array
    significant: Array
    single: Array
    """Rests on one measurement on a side."""


def p_values(difference: Array, variance: Array, freedom: Array) -> Array:
    with np.errstate(all="ignore"):
        return 2 * special.stdtr(freedom, -np.abs(difference) / np.sqrt(variance))


def holm(p: Array) -> Array:
    """Which tests hold, with the chance of any false one among them all kept to the false alarm rate."""
    tested = np.flatnonzero(~np.isnan(p))
    order = tested[np.argsort(p[tested])]
    holds = np.zeros(len(p), bool)
    holds[order] = np.logical_and.accumulate(p[order] * np.arange(len(order), 0, -1) < FALSE_ALARM_RATE)
    return holds


def moderated(variance: Array, freedom: Array) -> tuple[Array, Array]:
    """Each kernel's variance drawn toward that of all kernels, as far as they are alike (Smyth, 2004).

    A few repeats say little about one kernel's noise, but a hundred kernels say much about the machine's.
    """
    usable = (freedom > 0) & ~np.isnan(variance)
    half, variance = freedom[usable] / 2, np.maximum(variance, _LEAST_NOISE**2)
    prior, prior_freedom = BETWEEN_RUNS**2, 2.0
    if usable.sum() >= 5:
        logs = np.log(variance[usable]) - special.digamma(half) + np.log(half)
        spread = logs.var(ddof=1) - special.polygamma(1, half).mean()
        candidates = np.geomspace(0.1, half.sum(), 200)
        prior_half = float(np.interp(-spread, -special.polygamma(1, candidates), candidates))
        prior, prior_freedom = (
            np.exp(logs.mean() + special.digamma(prior_half) - np.log(prior_half)),
            2 * prior_half,
        )
    return (prior_freedom * prior + freedom * np.nan_to_num(variance)) / (
        prior_freedom + freedom
    ), prior_freedom + freedom


def sampling_variance(side: Side) -> Array:
    """Of each stratum's mean over the side's runs, from the spread of its calls."""
    mean = column_means(side.mean)
    spread = column_means(side.variance)
    return ratio(np.where(np.isnan(spread), (SINGLE_MEASUREMENT * mean) ** 2, spread), side.timed.sum(axis=0))


def estimate(strata: Strata) -> Estimates:
    sides = (strata.base, strata.new)
    centres = [column_means(side.mean) for side in sides]
    weights = strata.weights(*centres)
    base, new = (strata.weighted(centre, weights) for centre in centres)
    squares, runs, within, calls = np.zeros(strata.count), [], [], []
    for side, centre, level in zip(sides, centres, (base, new), strict=True):
        present = np.array([strata.per_kernel(weights * ~np.isnan(mean)) > 0 for mean in side.mean])
        values = np.array([strata.weighted(np.where(np.isnan(mean), centre, mean), weights) for mean in side.mean])
        logs = np.log(np.where(present & (values > 0), values, np.nan))
        squares += np.nansum((logs - column_means(logs)) ** 2, axis=0)
        runs.append(present.sum(axis=0))
        within.append(ratio(strata.per_kernel(weights**2 * sampling_variance(side)), level**2))
        calls.append(strata.per_kernel((weights > 0) * side.timed.sum(axis=0)))
    # With repeats the run is the unit of sampling. Without, the calls are, plus an allowance for the run.
    repeats = np.where(np.isnan(base), 0, np.maximum(runs[0] + runs[1] - 2, 0))
    noise, freedom = moderated(ratio(squares, repeats), repeats)
    variance = within[0] + within[1] + 2 * BETWEEN_RUNS**2
    uncertain = sum(
        np.where(count > 1, ratio(part**2, count - 1), 0) for part, count in zip(within, calls, strict=True)
    )
    freedom = np.where(repeats > 0, freedom, np.fmin(ratio(variance**2, np.asarray(uncertain)), _MANY))
    variance = np.where(repeats > 0, noise * (ratio(np.array(1), runs[0]) + ratio(np.array(1), runs[1])), variance)
    change = np.where((base > 0) & (new > 0), ratio(new, base), np.nan)
    reach = np.exp(np.minimum(special.stdtrit(freedom, 0.975) * np.sqrt(variance), 50))
    significant = holm(p_values(np.log(change), variance, freedom))
    return Estimates(base, new, change, change / reach, change * reach, significant, np.minimum(*calls) == 1)
