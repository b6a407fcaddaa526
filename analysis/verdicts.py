"""An importance analysis in one sentence."""

from hpo.analysis.findings import MIN_FIT, Check, Importance
from hpo.analysis.formatting import format_budget, format_count, format_list, format_share


def _where(budget: float | None, unit: str) -> str:
    return "" if budget is None else f" at {format_budget(budget, unit)}"


def refusal(check: Check, unit: str) -> str:
    where = _where(check.budget, unit)
    if not check.has_enough:
        return (
            f"Too few results to rank the parameters: {format_count(check.trials, 'trial')} "
            f"with a score{where} spread over the space, where {check.trials_needed} are needed."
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
    where, fit = _where(estimate.budget, unit), f"cross-validated fit {estimate.fit:.2f}"
    first = next(iter(main))
    for pair, share in estimate.pairs.items():
        if share > intervals[first][1]:
            return (
                f"{format_list(pair)} matter most{where}, through their interaction, with "
                f"{format_share(share)} of the variance ({fit})."
            )
    rivals = [
        name
        for name in list(main)[1:]
        if name not in estimate.inert and intervals[name][1] >= intervals[first][0]
    ]
    leaders = [first, *(name for name in rivals if main[name] > estimate.noise_floor)]
    if rivals and len(leaders) == 1:
        return (
            f"{first} seems to matter most{where}, with {format_share(main[first])} of the "
            f"variance, though its interval overlaps others' ({fit})."
        )
    if len(leaders) == 1:
        share_text = format_share(main[first])
        return f"{first} matters most{where}, with {share_text} of the variance ({fit})."
    if len(leaders) > 3:
        return f"No parameter stands out{where}: {len(leaders)} could be the largest ({fit})."
    listed = format_list([f"{name} ({format_share(main[name])})" for name in leaders])
    return f"{listed} matter most{where}, in an order that the results leave open ({fit})."
