"""What a check's store and its study's come to."""

from collections.abc import Sequence

from hpo.analysis.subset_check import CheckedTrial, SubsetCheck
from hpo.search.winner import Best
from hpo.store import Contents, StoredAttempt
from hpo.workers.job import FULL_DRAW


def read_check(checked: Contents, study: Sequence[StoredAttempt], best: Best) -> SubsetCheck:
    budgets = {job.trial: job.budget for job in checked.jobs}
    searched = [each for each in study if each.job.purpose == "search"]
    subset: dict[int, dict[int, float]] = {}
    full: dict[int, dict[int, float]] = {}
    failed = set()
    for attempt in [*searched, *checked.ended]:
        job, result = attempt.job, attempt.result
        if job.budget != budgets.get(job.trial):
            continue
        if result.score is None:
            failed.add(job.trial)
        else:
            curve = {int(point.budget): point.score for point in result.curve}
            side = full if job.draw == FULL_DRAW else subset
            side[job.trial] = curve or {int(job.budget): result.score}
    training, validation = checked.notes["documents"]
    return SubsetCheck(
        trials={t: CheckedTrial(subset[t], full[t]) for t in budgets if t in subset and t in full},
        failed=sorted(failed),
        finished=checked.notes.get("state") == "finished",
        winner=best.trial,
        subset_epochs=int(best.budget),
        metric=checked.notes["metric"],
        training_documents=training,
        validation_documents=validation,
    )
