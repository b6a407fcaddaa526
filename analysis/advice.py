"""What to try next, the most telling first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from hpo.analysis import summary
from hpo.analysis.findings import Importance
from hpo.analysis.formatting import format_budget, format_gap, format_list, format_where
from hpo.analysis.suggestions import Suggestion
from hpo.analysis.tables import StudyTables

_LAST_PART = 1 / 3  # of a curve, over which it may still be rising
_RISE = 0.02  # of the curve's whole climb
_POINT = 0.005  # a smaller rise in a fraction is not worth the epochs


@dataclass(frozen=True)
class Advice:
    action: str
    reason: str
    search: Mapping[str, Any] = field(default_factory=dict)  # what it changes in the study file


def advise(
    tables: StudyTables, importance: Importance, space: Mapping[str, Suggestion]
) -> list[Advice]:
    if tables.best_trial is None:
        return []
    return [
        *_on_progress(tables),
        *_on_rivals(tables),
        *_on_max_budget(tables),
        *_on_cheap_scores(tables),
        *_on_parameters(tables, importance, space),
        *_on_evidence(tables, importance),
    ]


def _on_progress(tables: StudyTables) -> Iterator[Advice]:
    if tables.state == "interrupted":
        yield Advice("Finish the study", "It was interrupted. Running it again carries on.")


def _on_rivals(tables: StudyTables) -> Iterator[Advice]:
    baseline, default = map(tables.comparisons.get, ("baseline", "default"))
    if baseline and baseline.outcome == "behind":
        doubts = ["on one draw"] * (baseline.spread is None)
        doubts += ["on subsets"] * bool(tables.subset_fraction)
        if doubts:
            reason = f"It led {format_list(doubts)}. Run hpo compare to see if that holds."
            yield Advice(f"Consider {baseline.title}", reason)
        else:
            reason = "Tuning did not catch up with it."
            yield Advice(f"Use {baseline.title}, or try another model", reason)
    if default and default.outcome in ("behind", "level"):
        reason = "The search found nothing that is clearly better."
        yield Advice("Keep the default config, or search around it", reason)


def _on_max_budget(tables: StudyTables) -> Iterator[Advice]:
    unit, most = tables.budget_unit, "max_epochs" if tables.study_file else "max_budget"
    curves = tables.curves[tables.curves["trial"] == tables.best_trial]
    if tables.best_draws:
        curves = curves[curves["draw"].isin(tables.best_draws)]
    losses = tables.sign * curves.groupby("budget")["score"].mean().dropna()
    top = tables.jobs["budget"].max()
    earlier = losses[losses.index <= (1 - _LAST_PART) * top]
    if len(earlier) > 1 and losses.idxmin() >= 0.9 * top:
        rise, since = earlier.min() - losses.min(), format_budget(earlier.index[-1], unit)
        if rise > _RISE * (losses.max() - losses.min()) and (
            rise > _POINT or not tables.study_file
        ):
            yield Advice(
                f"Raise {most}",
                f"The best config was still improving at {format_budget(top, unit)}, by "
                f"{format_gap(rise, tables.metric)} since {since}.",
                {most: 2 * int(top)},
            )


def _on_cheap_scores(tables: StudyTables) -> Iterator[Advice]:
    unit, least = tables.budget_unit, "min_epochs" if tables.study_file else "min_budget"
    steps = summary.rung_steps(tables)
    if steps and steps[0].agreement.verdict == "poor":
        step = steps[0]
        yield Advice(
            f"Raise {least} to {step.high:g}",
            f"Among the promoted trials, scores at {format_budget(step.low, unit)} said little "
            f"about the next rung (rank correlation {step.agreement.correlation:.2f}).",
            {least: int(step.high)},
        )
    if tables.check and tables.check.misled:
        reason = "Subsets ranked the configs otherwise than the full data did."
        yield Advice("Search on all the data", reason, {"split": "holdout"})


def _on_parameters(
    tables: StudyTables, importance: Importance, space: Mapping[str, Suggestion]
) -> Iterator[Advice]:
    def changed(change: str) -> list[str]:
        return [name for name in importance.main if space[name].change == change]

    def described(names: list[str]) -> str:
        values = (summary.describe_values(tables.space[n], space[n].values) for n in names[:4])
        return "; ".join(f"{name}: {each}" for name, each in zip(names, values, strict=False))

    where = format_where(importance.budget, tables.budget_unit)
    if names := changed("widened"):
        yield Advice(
            f"Widen {_some(names)}",
            "The best configs lie at an edge, and better ones may lie beyond. "
            f"Try {described(names)}.",
        )
    if names := changed("narrowed"):
        yield Advice(
            f"Narrow {_some(names)}",
            f"Try {described(names)}. That holds the leaders and the configs that are good{where}.",
        )
    if names := changed("fixed"):
        effect = f"little{where}, even among the good configs"
        if importance.inert.keys() >= set(names):
            effect = "nothing on this data"
        yield Advice(
            f"Fix {_some(names)}",
            f"{'They change' if names[1:] else 'It changes'} {effect}. A smaller space takes "
            "fewer trials.",
        )


def _on_evidence(tables: StudyTables, importance: Importance) -> Iterator[Advice]:
    if tables.subset_fraction and not (tables.check and tables.best_trial in tables.check.trials):
        yield Advice(
            "Run hpo check before you export",
            "The search trained on subsets. On all the data, another config or another number of "
            "epochs may be better.",
        )
    if not importance.reliable and tables.state == "finished":
        yield Advice("Run more trials", "These results are not enough to say what matters.")


def _some(names: list[str]) -> str:
    return format_list(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])
