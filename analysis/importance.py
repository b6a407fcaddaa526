"""Which parameters mattered, and how far to believe it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace
from ConfigSpace.hyperparameters import NumericalHyperparameter
from threadpoolctl import threadpool_limits

from hpo.analysis.fanova import marginal_of
from hpo.analysis.findings import Effect, FitCheck, Group, Importance, PairShares
from hpo.analysis.grid import Grid, Levels
from hpo.analysis.landscape import INTERVAL, Landscape, Shares
from hpo.analysis.results import Results, listed_results, study_results
from hpo.analysis.summary import searched_values
from hpo.analysis.surrogate import FOLDS, sample_trials
from hpo.analysis.tables import StudyTables
from hpo.analysis.verdicts import finding, refusal
from hpo.errors import InputError, suggest
from hpo.spaces.encoding import Rows

MIN_TRIALS = 16
MIN_TRIALS_PER_PARAMETER = 2
MAX_RESULTS = 2500  # the surrogate's cost is cubic in this
NARROW = 0.3  # an interval that is never too wide for the headline
MUCH_WIDER = 1.5
MAX_BUDGETS = 6
MAX_SURFACES = 3
MIN_PAIR_SHARE = 0.01

Groups = Mapping[str, Sequence[str]]


def importance(
    space: ConfigurationSpace,
    configs: Iterable[Mapping[str, Any]],
    losses: Iterable[float],
    *,
    groups: Groups | None = None,
    intervals: bool = True,
) -> Importance:
    """fANOVA of one loss for each config. NaN and infinite losses are counted and left out.

    `groups` names sets of parameters to be given one share. Without `intervals` it is quicker,
    and leaves out all that needs them: effect curves, and the shares among good configs.
    """
    results = listed_results(space, configs, losses)
    for title, names in (groups or {}).items():
        for name in names:
            if name not in space:
                raise InputError(
                    f"The group {title!r} has {name!r}, which is not in the space. "
                    + suggest(str(name), space)
                )
    return _estimate(space, results, groups or {}, {}, with_intervals=intervals)


def study_importance(tables: StudyTables) -> Importance:
    """fANOVA of a study's search, at the highest budget whose results support it."""
    space = tables.space
    beyond_the_data = {
        name: f"Every value searched is enough: {ceiling.reason}."
        for name, ceiling in tables.ceilings.items()
        if name in space and min(searched_values(space[name])) >= ceiling.value
    }
    return _estimate(
        space,
        study_results(tables),
        tables.groups,
        beyond_the_data,
        unit=tables.budget_unit,
        sign=tables.sign,
    )


def _estimate(
    space: ConfigurationSpace,
    results: Results,
    groups: Groups,
    inert: Mapping[str, str],
    *,
    unit: str = "budget",
    sign: int = 1,
    with_intervals: bool = True,
) -> Importance:
    used = sample_trials(results.trials, MAX_RESULTS)
    trials, rows = len(np.unique(results.trials[used])), results.rows[used]
    if trials >= MIN_TRIALS:
        inert = {**_never_varied(space, rows), **inert}
    varying = [name for name in space if space[name].size > 1 and name not in inert]
    needed = max(MIN_TRIALS, MIN_TRIALS_PER_PARAMETER * len(varying))
    estimate = Importance(
        main=dict.fromkeys(space, 0.0),
        pairs=PairShares(dict.fromkeys(combinations(space, 2), 0.0)),
        intervals=dict.fromkeys(space, (0.0, 1.0)),
        verdict="No parameter could matter here, so there is nothing to rank.",
        inert=inert,
        results=len(used),
        sampled=len(used) < len(results.scores),
        left_out=results.left_out,
        diverged=results.diverged,
        clipped=results.clipped,
    )
    if not varying:
        return estimate
    if trials < FOLDS or np.ptp(results.scores[used]) == 0:
        return replace(estimate, verdict=refusal(FitCheck(None, trials, needed, None), unit))

    held = {name: np.nan_to_num(rows[:, space.index_of[name]]).max() for name in inert}
    with threadpool_limits(1):  # threads would change the order of sums, and so the figures
        landscape = Landscape(Grid.over(space, held), results, used)
        checks = _check_budgets(landscape, needed, with_intervals and len(landscape.budgets) > 1)
        rung = _headline(checks)
        groups = _all_groups(landscape.grid, groups, varying)
        estimate = _describe(estimate, landscape, checks, rung, groups, with_intervals)
        if estimate.reliable and with_intervals:
            region = landscape.good_region(rung, sign)
            estimate = _with_good_configs(estimate, landscape, results, used, region)
    verdict = finding(estimate, unit) if estimate.reliable else refusal(checks[rung], unit)
    return replace(estimate, verdict=verdict)


def _never_varied(space: ConfigurationSpace, rows: Rows) -> dict[str, str]:
    reasons = ["It was off in every trial with a score.", "Every scored trial had the same value."]
    counts = [len(np.unique(column[~np.isnan(column)])) for column in rows.T]
    return {
        name: reasons[count]
        for name, count in zip(space, counts, strict=True)
        if count < 2 <= space[name].size
    }


def _all_groups(grid: Grid, named: Groups, varying: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Those that were named, and each parent with all that it switches on."""
    space = grid.space
    below = {
        name: {space.at[c] for c in grid.ancestors([space.index_of[name]])} for name in varying
    }
    families = {
        f"{parent} and its options": [parent, *(name for name in varying if parent in below[name])]
        for parent in varying
        if not below[parent]
    }
    groups: dict[str, tuple[str, ...]] = {}
    for title, names in [*named.items(), *families.items()]:
        kept = tuple(name for name in varying if name in names)
        if len(kept) > 1 and kept not in groups.values():
            groups[title] = kept
    return groups


def _check_budgets(landscape: Landscape, needed: int, with_shares: bool) -> list[FitCheck]:
    checks = []
    for rung, budget in enumerate(landscape.budgets):
        trials, fit, _ = landscape.judge(rung)
        checks.append(FitCheck(budget, round(trials), needed, fit))
    passing = [rung for rung, check in enumerate(checks) if check.passes and with_shares]
    for rung in passing[-MAX_BUDGETS:]:
        checks[rung] = _with_shares(checks[rung], landscape.grid.space, landscape.shares(rung))
    return checks


def _with_shares(check: FitCheck, space: ConfigurationSpace, shares: Shares) -> FitCheck:
    main = dict(zip(space, shares.best.main[:, 0].tolist(), strict=True))
    return replace(check, main=main, intervals=dict(zip(space, shares.intervals, strict=False)))


def _headline(checks: Sequence[FitCheck]) -> int:
    """The highest budget that passes, unless a lower one's intervals are much narrower."""
    widths = {rung: check.widest_interval for rung, check in enumerate(checks) if check.passes}
    if not widths:
        return max(range(len(checks)), key=lambda rung: checks[rung].trials)
    allowed = max(NARROW, MUCH_WIDER * min(widths.values()))
    return max(rung for rung, width in widths.items() if round(width, 2) <= allowed)


def _describe(
    estimate: Importance,
    landscape: Landscape,
    checks: list[FitCheck],
    rung: int,
    groups: Mapping[str, tuple[str, ...]],
    with_intervals: bool,
) -> Importance:
    space = landscape.grid.space
    columns = [[space.index_of[name] for name in names] for names in groups.values()]
    shares = landscape.shares(rung, columns, with_pairs=True, with_intervals=with_intervals)
    best, check = shares.best, _with_shares(checks[rung], space, shares)
    names = list(space)
    pairs = {(names[a], names[b]): float(share[0]) for (a, b), share in best.pairs.items()}
    if check.passes:
        names.sort(key=lambda name: (name in estimate.inert, -check.main[name]))
        pairs = dict(sorted(pairs.items(), key=lambda item: -item[1]))
    has_surfaces = with_intervals and check.passes
    together = zip(best.groups[:, 0].tolist(), shares.intervals[len(space) :], strict=True)
    return replace(
        estimate,
        main={name: check.main[name] for name in names},
        pairs=PairShares(pairs),
        intervals={name: check.intervals[name] for name in names},
        groups={
            title: Group(groups[title], *each) for title, each in zip(groups, together, strict=True)
        },
        effects=_effects(landscape, shares, names),
        surfaces=_surfaces(landscape, rung, names, PairShares(pairs)) if has_surfaces else {},
        fit=check.fit or 0.0,
        noise_floor=landscape.noise_floor(rung, float(best.variance[0])),
        reliable=check.passes,
        budget=check.budget,
        checks=tuple(
            check if index == rung and check.passes else each for index, each in enumerate(checks)
        ),
    )


def _effects(landscape: Landscape, shares: Shares, names: Sequence[str]) -> dict[str, Effect]:
    if shares.drawn is None:
        return {}
    grid, best, effects = landscape.grid, shares.best, {}
    for name in names:
        column = grid.space.index_of[name]
        band = np.quantile(shares.drawn.effects[column], INTERVAL, axis=1)
        curves = landscape.as_scores(best.mean + np.array([best.effects[column][:, 0], *band]))
        effects[name] = Effect(grid.values(column), *curves.tolist())
    return effects


def _surfaces(
    landscape: Landscape, rung: int, names: Sequence[str], pairs: PairShares
) -> dict[tuple[str, str], list[list[float]]]:
    """Of the pairs that interact, and then of the parameters that matter most."""
    grid, column = landscape.grid, landscape.grid.space.index_of
    live = [name for name in names if len(grid.axes[column[name]]) > 1]
    ranked = sorted(combinations(live, 2), key=lambda pair: -max(pairs[pair], MIN_PAIR_SHARE))
    surfaces = {}
    for first, second in ranked[:MAX_SURFACES]:
        surface = marginal_of(grid, landscape.mean.fix_last(rung), (column[first], column[second]))
        surfaces[first, second] = landscape.as_scores(surface[..., 0]).tolist()
    return surfaces


def _with_good_configs(
    estimate: Importance, landscape: Landscape, results: Results, used: Levels, region: Grid
) -> Importance:
    """With a surrogate of their own: beside the bad configs, their differences look like noise."""
    whole = landscape.grid
    narrowed = [c for c, axis in enumerate(region.axes) if axis is not whole.axes[c]]
    values = {whole.space.at[column]: _span(whole, region, column) for column in narrowed}
    used = used[landscape.within(region)]
    check = FitCheck(
        None, len(np.unique(results.trials[used])), estimate.checks[0].trials_needed, None
    )
    if not narrowed:
        check = next(each for each in estimate.checks if each.budget == estimate.budget)
    elif check.has_enough and np.ptp(results.scores[used]) > 0:
        good = Landscape(region, results, used)
        checks = _check_budgets(good, check.trials_needed, with_shares=True)
        check = checks[_headline(checks)]
    return replace(estimate, good_values=values, among_good=check)


def _span(whole: Grid, region: Grid, column: int) -> list[Any]:
    parameter, values = whole.space[whole.space.at[column]], region.values(column)
    if not isinstance(parameter, NumericalHyperparameter):
        return values
    ends, outermost = searched_values(parameter), whole.values(column)
    return [ends[end] if values[end] == outermost[end] else values[end] for end in (0, -1)]
