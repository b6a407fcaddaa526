"""The default config and a baseline, beside the finalists."""

from collections import Counter

import numpy as np
import pytest
from ConfigSpace import ConfigurationSpace, Float
from simulation import Simulation

import hpo
from hpo.analysis.comparisons import Entrant, compare
from hpo.search.agenda import Reference, StudyAgenda
from hpo.search.limits import Limits
from hpo.search.master import Master, restored_master
from hpo.search.optimizer import RandomSearch
from hpo.search.winner import rank_trials

SPACE = ConfigurationSpace({"x": Float("x", (0, 1), default=0.9)})
REFERENCES = [Reference("default", "the default", {"x": 7}, 9), Reference("baseline", "SVM", {}, 1)]


def agenda(limits, finalists=3):
    optimizer = RandomSearch(SPACE, 1, 9)
    return StudyAgenda(
        optimizer, limits, sign=1, finalists=finalists, seed=0, references=REFERENCES
    )


def simulate(limits, references_score=-1, finalists=3):
    def loss(job):
        return references_score if job.is_reference else job.config["x"]

    simulation = Simulation(Master(agenda(limits, finalists), []), loss)
    simulation.at(0, simulation.add_node, "a", 2)
    return simulation.run()


@pytest.mark.parametrize("limits", [Limits(400), Limits(seconds=250)])
@pytest.mark.parametrize("references_score", [-1, None])
def test_references_share_the_finalists_draws_and_never_win(limits, references_score):
    simulation = simulate(limits, references_score)
    finals = [each.job for each in simulation.ended if each.job.draw]
    assert Counter(job.purpose for job in finals) == {"finalist": 9, "default": 3, "baseline": 3}
    assert len({(job.draw, job.seed) for job in finals}) == 3
    assert simulation.trained.total() <= limits.budget and simulation.now <= limits.seconds
    ranked = rank_trials(simulation.history, 1, top=100)
    assert ranked[0].draws == (1, 2, 3) and min(best.trial for best in ranked) == 0


def test_a_study_without_finalists_still_meets_its_baseline():
    simulation = simulate(Limits(100), finalists=0)
    assert [job.name for job in simulation.jobs if job.purpose != "search"] == ["baseline-0-to-1"]
    assert simulation.trained.total() == 100


def test_a_study_too_small_for_finalists_meets_its_baseline_once():
    simulation = simulate(Limits(30))
    assert [job.name for job in simulation.jobs if job.purpose != "search"] == ["baseline-0-to-1"]
    extended = agenda(Limits(60))
    extended.memo = simulation.master.agenda.memo
    ended = [(each.job, each.result) for each in simulation.ended]
    simulation.master = restored_master(extended, simulation.jobs, ended, 0)
    simulation.at(simulation.now, simulation.add_node, "b", 1)
    assert sum(job.is_reference for job in simulation.run().jobs) == 1


def test_the_default_survives_an_interruption_and_stays_out_of_the_search(tmp_path):
    interruptions = [KeyboardInterrupt()]

    def objective(job):
        if job.purpose == "default" and job.draw == 2 and interruptions:
            raise interruptions.pop()
        return job.config["x"] + job.draw

    settings = {"max_budget": 1, "total_budget": 41, "finalists": 3, "workers": 0}
    with pytest.raises(KeyboardInterrupt):
        hpo.optimize(objective, SPACE, directory=tmp_path, **settings)
    study = hpo.optimize(objective, SPACE, directory=tmp_path, **settings)
    status = study.status()
    assert (status["epochs"], status["trials"], len(study.to_frame())) == (41, 29, 29)
    default = status["comparisons"]["default"]
    assert default["gain"] == pytest.approx(0.9 - study.best.config["x"])
    assert (default["draws"], default["outcome"]) == (3, "ahead")
    assert study.importance().results == 29


def test_equal_configs_are_told_apart_one_time_in_ten_however_draws_differ():
    rng, outcomes = np.random.default_rng(0), Counter()
    for _ in range(2000):
        scores = rng.normal(0, 1, (4, 2)) + rng.normal(0, 30, 2)
        field = [Entrant("it", trial, tuple(row)) for trial, row in enumerate(scores)]
        outcomes[compare(field, {"rival": field[1]}, 1, "loss")["rival"].outcome] += 1
    assert outcomes == pytest.approx({"ahead": 100, "level": 1800, "behind": 100}, abs=35)


@pytest.mark.parametrize("scores", [[(0.4,), (0.5,)], [(0.40, 0.45), (0.46, 0.41)]])
def test_a_lead_that_may_be_luck_beats_nothing(scores):
    field = [Entrant("it", trial, each) for trial, each in enumerate(scores)]
    for sign in 1, -1:
        assert " leads " in compare(field, {"it": field[1]}, sign, "accuracy")["it"].sentence


def test_a_winning_baseline_is_said_to_win():
    field = [Entrant("trial 3", 3, (0.40, 0.42)), Entrant("the linear SVM", -2, (0.459, 0.481))]
    (found,) = compare(field, {"baseline": field[1]}, -1, "accuracy").values()
    assert found.outcome == "behind"
    assert found.sentence.startswith("The linear SVM (47.0%) beats the best config by 6.0 points")
