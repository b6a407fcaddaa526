"""Which parameters mattered, and how far to believe it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace
from threadpoolctl import threadpool_limits

from hpo.analysis.fanova import decompose
from hpo.analysis.formatting import format_budget, format_count, format_list, format_share
from hpo.analysis.grid import RANGE_LEVELS, Floats, Grid, Levels, even_axis
from hpo.analysis.results import Results, listed_results, study_results
from hpo.analysis.surrogate import FOLDS, Surrogate, sample_trials
from hpo.analysis.tables import StudyTables

MIN_FIT = 0.5
MIN_TRIALS = 16
MIN_TRIALS_PER_PARAMETER = 2
MAX_RESULTS = 2500  # the surrogate's cost is cubic in this
INTERVAL = (0.05, 0.95)


class PairShares(dict[tuple[str, str], float]):
    """Lists each pair once, and finds it in either order."""

    def __missing__(self, pair: tuple[str, str]) -> float:
        if pair not in self:
            raise KeyError(pair)
        return self[pair[1], pair[0]]

    def __contains__(self, pair: object) -> bool:
        return isinstance(pair, tuple) and not self.keys().isdisjoint([pair, pair[::-1]])

    def get(self, pair: tuple[str, str], default: Any = None) -> Any:
        return self[pair] if pair in self else default  # noqa: SIM401


@dataclass(frozen=True)
class Effect:
    """The predicted score at each value, averaged over the other parameters, with a 90% band."""

    values: list[Any]
    mean: list[float]
    low: list[float]
    high: list[float]


@dataclass(frozen=True)
class BudgetCheck:
    """How well the surrogate predicts the random trials of one budget that it has not seen."""

    budget: float | None
    trials: int
    trials_needed: int
    fit: float | None  # R²; None without results that differ

    @property
    def has_enough(self) -> bool:
        return self.trials >= self.trials_needed

    @property
    def passes(self) -> bool:
        return self.has_enough and self.fit is not None and self.fit >= MIN_FIT


@dataclass(frozen=True, kw_only=True)
class Importance:
    """Shares of the score's variance over the space. They rank nothing unless `reliable`."""

    main: Mapping[str, float]  # largest first if reliable, or else in the space's order
    pairs: PairShares  # what two parameters do together, beyond their main effects
    intervals: Mapping[str, tuple[float, float]]  # 90%, for the main shares
    effects: Mapping[str, Effect]  # empty if there was nothing to fit
    fit: float  # cross-validated R²; 0 if it could not be measured
    reliable: bool
    verdict: str
    budget: float | None  # the one that these figures describe
    checks: tuple[BudgetCheck, ...]  # by ascending budget
    results: int  # how many the surrogate was given
    sampled: bool  # whether there were more than it takes
    left_out: int  # failed, NaN or infinite
    clipped: int

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {
            "main": dict(self.main),
            "pairs": [{"names": list(pair), "share": share} for pair, share in self.pairs.items()],
            "intervals": {name: list(ends) for name, ends in self.intervals.items()},
            "effects": {name: asdict(effect) for name, effect in self.effects.items()},
            "checks": [asdict(check) | {"passes": check.passes} for check in self.checks],
        }


def importance(
    space: ConfigurationSpace, configs: Iterable[Mapping[str, Any]], losses: Iterable[float]
) -> Importance:
    """fANOVA of one loss for each config. NaN and infinite losses are counted and left out."""
    return _estimate(space, listed_results(space, configs, losses), "budget")


def study_importance(tables: StudyTables) -> Importance:
    """fANOVA of a study's search, at the highest budget whose results support it."""
    return _estimate(tables.space, study_results(tables), tables.budget_unit)


def _estimate(space: ConfigurationSpace, results: Results, unit: str) -> Importance:
    varying = sum(parameter.size > 1 for parameter in space.values())
    needed = max(MIN_TRIALS, MIN_TRIALS_PER_PARAMETER * varying)
    used = sample_trials(results.trials, MAX_RESULTS)
    scores, trials, is_random = results.scores[used], results.trials[used], results.is_random[used]
    unranked = Importance(
        main=dict.fromkeys(space, 0.0),
        pairs=PairShares(dict.fromkeys(combinations(space, 2), 0.0)),
        intervals=dict.fromkeys(space, (0.0, 1.0)),
        effects={},
        fit=0.0,
        reliable=False,
        verdict="No parameter varies in this space, so there is nothing to rank.",
        budget=None,
        checks=(),
        results=len(used),
        sampled=len(used) < len(results.scores),
        left_out=results.left_out,
        clipped=results.clipped,
    )
    if not varying:
        return unranked
    if len(np.unique(trials)) < FOLDS or np.ptp(scores) == 0:
        check = BudgetCheck(None, len(np.unique(trials[is_random])), needed, None)
        return replace(unranked, verdict=_refusal(check, unit))

    budgets, rungs = _rungs(results, used)
    grid = Grid(space)
    axes = [*grid.axes, even_axis(np.log([budget or 1 for budget in budgets]))]
    levels = np.column_stack([grid.locate(results.rows[used]), rungs])
    size = np.abs(scores).max()  # dividing by it first keeps the squares of huge losses finite
    centre, spread = (scores / size).mean() * size, (scores / size).std() * size
    targets = (scores - centre) / spread

    with threadpool_limits(1):  # threads would change the order of sums, and so the figures
        surrogate = Surrogate(axes, levels, trials, targets)
        errors = surrogate.held_out_errors()
        checks = []
        for rung, budget in enumerate(budgets):
            judged = is_random & (rungs == rung)
            fit = _r_squared(targets[judged], errors[judged])
            checks.append(BudgetCheck(budget, len(np.unique(trials[judged])), needed, fit))
        passing = [check for check in checks if check.passes]
        headline = passing[-1] if passing else max(checks, key=lambda check: check.trials)
        rung = checks.index(headline)
        best = decompose(grid, surrogate.mean().fix_last(rung), with_pairs=True)
        drawn = decompose(grid, surrogate.draws().fix_last(rung), with_pairs=False)
        refits = (refit.fix_last(rung) for refit in surrogate.jackknife())
        jackknife = np.hstack([decompose(grid, refit, with_pairs=False).main for refit in refits])

    names = list(space)
    main = dict(zip(names, best.main[:, 0].tolist(), strict=True))
    pairs = {(names[a], names[b]): float(share[0]) for (a, b), share in best.pairs.items()}
    if headline.passes:
        main = dict(sorted(main.items(), key=lambda item: -item[1]))
        pairs = dict(sorted(pairs.items(), key=lambda item: -item[1]))
    intervals, effects = {}, {}
    for column, (name, parameter) in enumerate(space.items()):
        intervals[name] = _interval(main[name], drawn.main[column], jackknife[column])
        curves = [best.effects[column][:, 0], *np.quantile(drawn.effects[column], INTERVAL, axis=1)]
        effects[name] = Effect(
            [_plain(parameter.to_value(entry)) for entry in grid.axes[column].entries],
            *(centre + spread * (best.mean + np.array(curves))).tolist(),
        )
    estimate = replace(
        unranked,
        main=main,
        pairs=PairShares(pairs),
        intervals={name: intervals[name] for name in main},
        effects={name: effects[name] for name in main},
        fit=headline.fit or 0.0,
        reliable=headline.passes,
        budget=headline.budget,
        checks=tuple(checks),
    )
    verdict = _finding(estimate, unit) if headline.passes else _refusal(headline, unit)
    return replace(estimate, verdict=verdict)


def _rungs(results: Results, used: Levels) -> tuple[list[float | None], Levels]:
    """The budgets, and each result's index among them."""
    if results.budgets is None:
        return [None], np.zeros(len(used), dtype=np.intp)
    budgets = np.unique(results.budgets[used])
    budgets = budgets[:: -(len(budgets) // RANGE_LEVELS + 1)][::-1]  # thinned if free-form
    return budgets.tolist(), even_axis(budgets).nearest(results.budgets[used])


def _r_squared(targets: Floats, errors: Floats) -> float | None:
    if len(targets) < FOLDS or targets.var() < 1e-20:
        return None
    return float(1 - (errors**2).mean() / targets.var())


def _interval(share: float, draws: Floats, jackknife: Floats) -> tuple[float, float]:
    """The draws assume that the surrogate's kernel is right; the jackknife allows that it isn't."""
    low, high = np.quantile(draws, INTERVAL)
    resampled = NormalDist().inv_cdf(INTERVAL[1]) * jackknife.std() * (len(jackknife) - 1) ** 0.5
    low = share - math.hypot(max(share - low, 0), resampled)
    high = share + math.hypot(max(high - share, 0), resampled)
    # No draw's share is ever exactly 0 or 1, as a true one can be: round out to whole percents.
    return max(math.floor(100 * low), 0) / 100, min(math.ceil(100 * high), 100) / 100


def _plain(value: object) -> object:
    """The value as JSON can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else str(value)


def _where(budget: float | None, unit: str) -> str:
    return "" if budget is None else f" at {format_budget(budget, unit)}"


def _refusal(check: BudgetCheck, unit: str) -> str:
    where = _where(check.budget, unit)
    if not check.has_enough:
        return (
            f"Too few results to rank the parameters: {format_count(check.trials, 'random trial')} "
            f"with a score{where}, where at least {check.trials_needed} are needed."
        )
    if check.fit is None:
        return f"The scores do not differ{where}, so there is nothing to rank."
    return (
        f"The parameters predict too little of the score{where} to be ranked: the "
        f"cross-validated fit is {check.fit:.2f}, where at least {MIN_FIT} is needed."
    )


def _finding(estimate: Importance, unit: str) -> str:
    """Names a leader only as far as the intervals set it apart."""
    main, intervals = estimate.main, estimate.intervals
    where, fit = _where(estimate.budget, unit), f"cross-validated fit {estimate.fit:.2f}"
    first = next(iter(main))
    for pair, share in estimate.pairs.items():
        if share > intervals[first][1]:
            return (
                f"{format_list(pair)} matter most{where}, through their interaction, with "
                f"{format_share(share)} of the variance ({fit})."
            )
    leaders = [name for name in main if intervals[name][1] >= intervals[first][0]]
    if len(leaders) == 1:
        share_text = format_share(main[first])
        return f"{first} matters most{where}, with {share_text} of the variance ({fit})."
    if len(leaders) > 3:
        return f"No parameter stands out{where}: {len(leaders)} could be the largest ({fit})."
    listed = format_list([f"{name} ({format_share(main[name])})" for name in leaders])
    return f"{listed} matter most{where}, in an order that the results leave open ({fit})."
