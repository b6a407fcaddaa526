import math
import random
from collections import Counter

import pytest
from ConfigSpace import ConfigurationSpace
from simulation import Simulation

from hpo import Optimizer
from hpo.search.agenda import StudyAgenda
from hpo.search.limits import Limits
from hpo.search.master import Master, restored_master
from hpo.search.winner import rank_trials
from hpo.workers.events import JobEnded, TimePassed

SPACE = ConfigurationSpace({"x": (0.0, 1.0)})


class RandomProposals(Optimizer):
    """Successive halving alone, which makes a thousand studies quick."""

    def _uses_model(self, trial):
        return False


def loss(job):
    return (job.config["x"] - 0.3) ** 2 + 1 / job.budget


def agenda_of(limits, finalists=3, top=9):
    return StudyAgenda(RandomProposals(SPACE, 1, top), limits, sign=1, finalists=finalists, seed=0)


def simulate(limits, workers=2, score=loss, **settings):
    simulation = Simulation(Master(agenda_of(limits, **settings), []), score)
    simulation.at(0, simulation.add_node, "a", workers)
    return simulation


def restart(simulation, limits=None, **settings):
    old = simulation.master
    agenda = agenda_of(limits or old.agenda.limits, **settings)
    agenda.memo = old.agenda.memo
    ended = [(attempt.job, attempt.result) for attempt in simulation.ended]
    simulation.master = restored_master(agenda, simulation.jobs, ended, old.elapsed_s)
    for node in simulation.nodes.values():
        if node.connected:
            node.connected = False
            simulation.at(simulation.now + 1, simulation.connect, node.name)
    simulation.send(TimePassed(0))


@pytest.mark.parametrize("workers", [1, 4, 40])
@pytest.mark.parametrize("budget", [1, 5, 30, 100, 810])
def test_the_budget_spent_is_the_one_asked_for(budget, workers):
    simulation = simulate(Limits(budget), workers).run()
    assert simulation.trained.total() == simulation.master.agenda.spent == budget


@pytest.mark.parametrize(
    ("budget", "finalists", "draws"), [(50, 0, 0), (100, 2, 1), (300, 3, 2), (900, 3, 3)]
)
def test_finalists_share_fresh_draws_from_a_reserve(budget, finalists, draws):
    finals = [job for job in simulate(Limits(budget)).run().jobs if job.purpose == "finalist"]
    assert len({job.trial for job in finals}) == finalists
    assert Counter(job.draw for job in finals) == dict.fromkeys(range(1, draws + 1), finalists)
    assert len({(job.draw, job.seed) for job in finals}) == draws
    assert all((job.start, job.budget) == (0, 9) for job in finals)


def test_the_best_mean_wins_and_not_the_luckiest_search_score():
    def lucky(job):
        return job.config["x"] if job.purpose == "search" else job.draw - job.config["x"]

    simulation = simulate(Limits(900), score=lucky).run()
    finalists = {job.config["x"] for job in simulation.jobs if job.purpose == "finalist"}
    (best,) = rank_trials(simulation.history, 1, top=1)
    assert best.config["x"] == max(finalists)
    assert (best.score, best.draws) == (pytest.approx(2 - max(finalists)), (1, 2, 3))


def test_a_time_limit_holds_the_finalists_and_ignores_queueing():
    simulation = Simulation(Master(agenda_of(Limits(seconds=300)), []), loss)
    simulation.at(5000, simulation.add_node, "a", 2)
    simulation.run()
    assert 5270 < simulation.now <= 5300.001
    assert len(rank_trials(simulation.history, 1, top=1)[0].draws) == 3


def test_a_job_that_outlasts_the_time_limit_is_stopped_and_left_for_an_extension():
    simulation = simulate(Limits(seconds=50))
    simulation.seconds = lambda job, start: 1000 if job.trial == 3 else job.budget - start
    simulation.run()
    assert 45 < simulation.now < 50.001
    assert 3 in [job.trial for job, result in simulation.history if result is None]
    assert len(rank_trials(simulation.history, 1, top=1)[0].draws) == 1
    restart(simulation, Limits(seconds=1200))
    assert all(result for job, result in simulation.run().history if job.trial == 3)


@pytest.mark.parametrize("lost_at", [800, 925, 965])
def test_a_moment_without_workers_neither_ends_the_search_nor_drops_the_finalists(lost_at):
    simulation = simulate(Limits(seconds=1000), workers=9)
    simulation.seconds = lambda job, start: 3 * (job.budget - start)
    simulation.at(lost_at, simulation.disconnect, "a")
    simulation.at(lost_at + 0.1, simulation.connect, "a")
    assert simulation.run().now > 990
    assert sum(attempt.job.purpose == "finalist" for attempt in simulation.ended) == 9


def test_a_finished_study_rests_until_its_limit_grows():
    simulation = simulate(Limits(300)).run()
    before = list(simulation.jobs)
    restart(simulation)
    assert simulation.run().jobs == before
    restart(simulation, Limits(800))
    assert simulation.run().trained.total() == 800
    assert {job.draw for job in simulation.jobs} == {0, 1, 2, 4, 5, 6}
    assert len(rank_trials(simulation.history, 1, top=1)[0].draws) == 3


def test_the_first_failures_stop_a_study_with_their_cause():
    simulation = simulate(Limits(500), score=lambda job: None).run()
    assert len(simulation.ended) < 10
    assert "x It raised" in simulation.master.agenda.failure


def test_some_failures_do_not():
    simulation = simulate(Limits(300), score=lambda job: None if job.trial % 2 else loss(job)).run()
    assert simulation.master.agenda.spent == 300
    assert rank_trials(simulation.history, 1, top=1)[0].trial % 2 == 0


def test_a_lost_node_loses_no_job():
    simulation = simulate(Limits(100), workers=1)
    simulation.at(0, simulation.add_node, "b", 1)
    simulation.at(0.5, simulation.destroy, "b")
    simulation.run()
    (lost,) = [attempt for attempt in simulation.attempts if not attempt.final]
    assert [each.worker for each in simulation.ended if each.job == lost.job] == ["a/0"]
    assert {attempt.result.status for attempt in simulation.ended} == {"ok"}


def test_a_job_that_ran_on_through_a_partition_is_not_repeated():
    simulation = simulate(Limits(30), workers=1, finalists=0)
    simulation.at(0.2, simulation.disconnect, "a")
    simulation.at(7, simulation.connect, "a")
    assert simulation.run().trained.total() == 30
    assert simulation.now == pytest.approx(36)


def test_a_result_told_twice_changes_nothing():
    simulation = simulate(Limits(20)).run()
    first = simulation.ended[0]
    assert simulation.master.handle(JobEnded(first.worker, first.job.name, first.result)) == []


def test_a_config_that_keeps_crashing_is_set_aside_with_its_cause():
    simulation = simulate(Limits(30), workers=1)
    for time in (0.1, 0.2, 0.3):
        simulation.at(time, simulation.crash, "a/0")
    first, *others = simulation.run().ended
    assert (first.job.trial, first.result.error) == (0, "Set aside after 3 tries: It crashed")
    assert {attempt.result.status for attempt in others} == {"ok"}


@pytest.mark.parametrize("first_seed", range(0, 1000, 250))
def test_every_job_ends_once_through_a_thousand_fault_schedules(first_seed):
    faults_met = Counter()
    for seed in range(first_seed, first_seed + 250):
        rng = random.Random(seed)
        limits = rng.choice([Limits(60), Limits(120), Limits(120, 30), Limits(math.inf, 25)])
        simulation = simulate(limits, workers=rng.randint(1, 3))
        simulation.seconds = lambda job, start: (job.budget - start) * (0.5 + job.config["x"])
        for name in "bc":
            simulation.at(rng.uniform(0, 5), simulation.add_node, name, rng.randint(1, 3))
        for number in range(rng.randint(1, 8)):
            time, node, back = rng.uniform(0, 20), rng.choice("abc"), rng.expovariate(0.3)
            match rng.choice(["partition", "destroy", "crash", "restart"]):
                case "partition":
                    simulation.at(time, simulation.disconnect, node)
                    simulation.at(time + back, simulation.connect, node)
                case "destroy":
                    simulation.at(time, simulation.destroy, node)
                    simulation.at(time + back, simulation.add_node, f"new{number}", 2)
                case "crash":
                    simulation.at(time, simulation.crash, f"{node}/0")
                case "restart":
                    simulation.at(time, restart, simulation)
        simulation.run()

        names = [job.name for job in simulation.jobs]
        ended = Counter(attempt.job.name for attempt in simulation.ended)
        assert len(set(names)) == len(names) and set(ended.values()) == {1}, seed
        if simulation.master.elapsed_s < limits.seconds:
            assert set(ended) == set(names), seed
        assert sum(job.cost for job in simulation.jobs) <= limits.budget, seed
        assert simulation.master.elapsed_s < limits.seconds + 1, seed
        for attempt in simulation.ended:
            if attempt.result.status != "ok":
                assert attempt.result.error.endswith("It crashed"), seed
            else:
                assert attempt.result.score == loss(attempt.job), seed
        faults_met.update(each.result.error for each in simulation.attempts if not each.final)
    assert faults_met["Its node was lost"] > 250 and faults_met["It crashed"] > 50
