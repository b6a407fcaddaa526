"""An importance analysis in one sentence."""

from hpo.analysis.findings import MIN_FIT, FitCheck, Importance
from hpo.analysis.formatting import format_list, format_share, format_where


def _of_variance(share: float) -> str:
    return f"{format_share(share)} of the predictable variance"


def refusal(check: FitCheck, unit: str) -> str:
    where = format_where(check.budget, unit)
    if not check.has_enough:
        return (
            f"Too few results{where} to rank the parameters: it takes {check.trials_needed} scored "
            f"trials spread over the space, and these count as {check.trials:,}."
        )
    if check.fit is None:
        return f"The scores do not differ{where}, so there is nothing to rank."
    return (
        f"The parameters predict too little of the score{where} to be ranked: the "
        f"cross-validated fit is {check.fit:.2f}, where at least {MIN_FIT} is needed."
    )


def finding(estimate: Importance, unit: str) -> str:
    """Names a leader only as far as the intervals set it apart."""
    main, intervals = estimate.main, estimate.intervals
    where, fit = format_where(estimate.budget, unit), f"cross-validated fit {estimate.fit:.2f}"
    first = next(iter(main))
    if estimate.rest > 0.5:
        return (
            f"No parameter or pair explains much{where}: three or more interact, with "
            f"{_of_variance(estimate.rest)} ({fit})."
        )
    for pair, share in estimate.pairs.items():
        if share > intervals[first][1]:
            return (
                f"{format_list(pair)} matter most{where}, through their interaction, with "
                f"{_of_variance(share)} ({fit})."
            )
    rivals = [
        name
        for name in list(main)[1:]
        if name not in estimate.inert and intervals[name][1] >= intervals[first][0]
    ]
    leaders = [first, *(name for name in rivals if main[name] > estimate.noise_floor)]
    if rivals and len(leaders) == 1:
        return (
            f"{first} seems to matter most{where}, with {_of_variance(main[first])}, though its "
            f"interval overlaps others' ({fit})."
        )
    if len(leaders) == 1:
        return f"{first} matters most{where}, with {_of_variance(main[first])} ({fit})."
    if len(leaders) > 3:
        return f"No parameter stands out{where}: {len(leaders)} could be the largest ({fit})."
    listed = format_list([f"{name} ({format_share(main[name])})" for name in leaders])
    return f"{listed} matter most{where}, in an order that the results leave open ({fit})."
