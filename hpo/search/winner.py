"""Which trial is best."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from hpo.analysis.comparisons import Entrant
from hpo.workers.job import Job, Result

SIGNS = {"minimize": 1, "maximize": -1}  # which turn a score into a loss
MOST_DRAWS = 3  # in one round of finalists; a study that is extended holds another round


@dataclass(frozen=True)
class Best:
    trial: int
    config: dict[str, Any]
    score: float  # the mean over `draws` or, with none, the search's own score
    budget: float  # where its mean curve peaks
    draws: tuple[int, ...]  # the fresh ones that it was rerun on

    @property
    def basis(self) -> str:
        if not (count := len(self.draws)):
            return "its search score, which flatters it"
        return f"the mean of {count} fresh draws" if count > 1 else "on a fresh draw"


class Standings:
    """Trials by the highest rung that they reached, then by their loss there."""

    def __init__(self, sign: int) -> None:
        self._sign = sign
        self._latest: dict[int, tuple[float, float, int]] = {}
        self._leaders: dict[int, list[int]] = {}  # by count, until the next result
        self.ended: dict[int, tuple[Job, Result]] = {}  # each standing trial's last job

    def add(self, job: Job, result: Result) -> None:
        self._leaders.clear()
        self._latest.pop(job.trial, None)
        if result.score is not None:
            self._latest[job.trial] = (-job.budget, self._sign * result.score, job.trial)
            self.ended[job.trial] = job, result

    def leaders(self, count: int) -> list[int]:
        if count not in self._leaders:
            best = heapq.nsmallest(count, self._latest.values())
            self._leaders[count] = [trial for _, _, trial in best]
        return list(self._leaders[count])


def rank_trials(history: Sequence[tuple[Job, Result | None]], sign: int, top: int) -> list[Best]:
    """Finalists by their mean, then the others by their standing.

    `history` has every job in the order of creation, with its result if it has ended.
    """
    history = [each for each in history if not each[0].is_reference]
    standings = Standings(sign)
    for job, result in history:
        if job.purpose == "search" and result:
            standings.add(job, result)
    if not (leaders := standings.leaders(len(history))):
        return []
    finals = _last_round(history)
    failed = {job.trial for job, result in finals if result and result.score is None}
    leaders.sort(key=failed.__contains__)
    reruns = defaultdict(list)
    # After an extension the old finals stand, until a trial that was not in them takes the lead.
    if history[-1][0].purpose == "finalist" or any(job.trial == leaders[0] for job, _ in finals):
        entrants = [each for each in finals if each[0].trial not in failed]
        unfinished = {job.draw for job, result in entrants if not result}
        for job, result in entrants:
            if result and job.draw not in unfinished:  # all are judged on the same draws
                reruns[job.trial].append((job, result))
    means = [_summarise(each, sign) for each in reruns.values()]
    others = [trial for trial in leaders if trial not in reruns][:top]
    return [
        *sorted(means, key=lambda best: sign * best.score),
        *(_summarise([standings.ended[trial]], sign) for trial in others),
    ][:top]


def entrants(
    ended: Sequence[tuple[Job, Result]], ranked: Sequence[Best], titles: Mapping[str, str]
) -> dict[str, Entrant]:
    """By role, the winner and all that ran on its draws. `titles` are the references'."""
    winner = ranked[0]
    scores: dict[tuple[str, int], dict[int, float]] = defaultdict(dict)
    for job, result in ended:
        scores[job.purpose, job.trial][job.draw] = (
            math.nan if result.score is None else result.score
        )
    draws = winner.draws or tuple(scores["search", winner.trial])
    roles = {"winner": ("finalist" if winner.draws else "search", winner.trial)}
    for place, best in enumerate(ranked[1:], 2):
        if best.draws:
            roles["runner_up" if place == 2 else f"place_{place}"] = "finalist", best.trial
    roles |= {purpose: (purpose, trial) for purpose, trial in scores if purpose in titles}
    titles = {"runner_up": "the runner-up", **titles}
    return {
        role: Entrant(
            titles.get(role, f"trial {run[1]}"), run[1], tuple(scores[run][d] for d in draws)
        )
        for role, run in roles.items()
        if scores[run].keys() >= set(draws)
    }


def _last_round(history: Iterable[tuple[Job, Result | None]]) -> list[tuple[Job, Result | None]]:
    rounds = defaultdict(list)
    for job, result in history:
        if job.purpose == "finalist":
            rounds[(job.draw - 1) // MOST_DRAWS].append((job, result))
    return rounds[max(rounds, default=0)]


def _summarise(ended: list[tuple[Job, Result]], sign: int) -> Best:
    job = ended[0][0]
    losses = defaultdict(list)
    for _, result in ended:
        for point in result.curve:
            if math.isfinite(point.score):
                losses[point.budget].append(sign * point.score)
    peak = min(losses, key=lambda budget: fmean(losses[budget]), default=job.budget)
    score = fmean(result.score for _, result in ended if result.score is not None)
    draws = tuple(each.draw for each, _ in ended if each.purpose == "finalist")
    return Best(job.trial, job.config, score, int(peak) if peak % 1 == 0 else peak, draws)
