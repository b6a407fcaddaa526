import math
import random
from collections import Counter
from statistics import median

import numpy as np
import pytest
from ConfigSpace import (
    Configuration,
    ConfigurationSpace,
    Constant,
    EqualsCondition,
    Float,
    ForbiddenAndConjunction,
    ForbiddenEqualsClause,
    Integer,
    Normal,
    OrdinalHyperparameter,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

import hpo
from hpo.search.gaussian_process import NOISE, Posterior, Sites, fit_kernel
from hpo.search.optimizer import RandomSearch
from hpo.search.rungs import rung_budgets

pytestmark = pytest.mark.filterwarnings("error")


def mixed_space():
    space = ConfigurationSpace({"kind": ["a", "b", "c"], "flag": [True, False]})
    space.add(
        Float("rate", (1e-5, 1.0), log=True),
        Integer("units", (8, 512), log=True),
        Float("momentum", (0.0, 1.0)),
        OrdinalHyperparameter("depth", [1, 2, 4]),
        Constant("same", 7),
    )
    space.add(EqualsCondition(space["momentum"], space["kind"], "b"))
    clauses = ForbiddenEqualsClause(space["kind"], "c"), ForbiddenEqualsClause(space["flag"], True)
    space.add(ForbiddenAndConjunction(*clauses))
    return space


def mixed_loss(config, budget):
    distance = (math.log10(config["rate"]) + 3) ** 2 / 4 + (math.log2(config["units"]) - 7) ** 2 / 9
    return distance + (config.get("momentum", 0) - 0.9) ** 2 + 0.1 * config["flag"] + 1 / budget


def drive(optimizer, total, loss=mixed_loss):
    jobs = []
    while sum(job.cost for job in jobs) < total:
        jobs.append(job := optimizer.ask())
        optimizer.tell(job, loss(job.config, job.budget), seconds=1.0)
    return jobs


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 100), st.integers(2, 10), st.integers(0, 12))
def test_exact_powers_keep_every_rung(least, eta, promotions):
    expected = [least * eta**power for power in range(promotions + 1)]
    assert rung_budgets(least, expected[-1], eta) == expected
    assert rung_budgets(least / 7, expected[-1] / 7, eta) == pytest.approx(np.array(expected) / 7)


def test_the_rungs_that_others_lost_in_rounding():
    assert len(hpo.Optimizer(mixed_space(), 1, 243).budgets) == 6
    assert hpo.Optimizer(mixed_space(), 1, 1000, eta=10).budgets == [1, 10, 100, 1000]


def test_the_model_makes_valid_proposals_on_a_mixed_space():
    space = mixed_space()
    jobs = drive(hpo.Optimizer(space, 1, 9), 500, lambda config, _: config["kind"] != "b")
    assert len({job.trial for job in jobs if job.origin == "model"}) >= 100
    for job in jobs:
        Configuration(space, job.config).check_valid_configuration()
        assert {type(value) for value in job.config.values()} <= {bool, int, float, str}
    kinds = Counter(job.config["kind"] for job in jobs if job.origin == "model")
    assert kinds["b"] > 0.6 * kinds.total()


def test_it_beats_random_search_on_the_same_budget():
    def regret(kind):
        runs = (drive(kind(mixed_space(), 1, 27, seed=seed), 300) for seed in range(5))
        return median(min(mixed_loss(job.config, math.inf) for job in jobs) for jobs in runs)

    assert regret(hpo.Optimizer) < regret(RandomSearch) / 5


def test_one_seed_gives_one_study_even_when_rebuilt_halfway():
    jobs = drive(hpo.Optimizer(mixed_space(), 1, 9, seed=3), 150)
    rebuilt, half = hpo.Optimizer(mixed_space(), 1, 9, seed=3), len(jobs) // 2
    for job in jobs[:half]:
        rebuilt.adopt(job)
        rebuilt.tell(job, mixed_loss(job.config, job.budget), seconds=1.0)
    assert drive(rebuilt, sum(job.cost for job in jobs[half:])) == jobs[half:]
    assert drive(hpo.Optimizer(mixed_space(), 1, 9, seed=4), 5) != jobs[:5]


def test_results_come_in_any_order_and_failures_are_never_continued():
    optimizer, rng = hpo.Optimizer(mixed_space(), 1, 27), random.Random(0)
    running, reached = [optimizer.ask() for _ in range(16)], {}
    for _ in range(200):
        job = running.pop(rng.randrange(len(running)))
        assert job.start == reached.get(job.trial, 0)
        failure = rng.choice([None, math.nan, math.inf, -math.inf])
        failed = rng.random() < 0.2
        reached[job.trial] = None if failed else job.budget
        optimizer.tell(job, failure if failed else mixed_loss(job.config, job.budget))
        running.append(optimizer.ask())
    assert 27 in reached.values()


def test_a_small_space_is_covered_before_anything_is_repeated_and_never_runs_dry():
    optimizer = hpo.Optimizer(ConfigurationSpace({"a": [1, 2, 3], "b": (1, 3)}), 1, 1)
    jobs = drive(optimizer, 20, lambda config, _: config["a"] * config["b"])
    assert len({tuple(job.config.values()) for job in jobs[:9]}) == 9


def test_misuse_is_refused():
    optimizer = hpo.Optimizer(mixed_space(), 1, 9)
    with pytest.raises(hpo.InputError, match="list of losses"):
        optimizer.tell(job := optimizer.ask(), 1.0, curve=[None])
    optimizer.tell(job, 1.0)
    with pytest.raises(hpo.InputError, match="told already"):
        optimizer.tell(job, 1.0)
    with pytest.raises(hpo.InputError, match="from 9 to 1"):
        hpo.Optimizer(mixed_space(), 9, 1)
    with pytest.raises(hpo.InputError, match="ConfigurationSpace"):
        hpo.Optimizer({"x": (0, 1)}, 1, 9)


def test_the_gaussian_process_agrees_with_scikit_learns_and_finds_the_idle_column():
    rng = np.random.default_rng(0)
    points, others = rng.random((60, 2)), rng.random((9, 2))
    targets = np.sin(6 * points[:, 0]) + rng.normal(0, 0.2, 60)
    sites = Sites(points, np.zeros(60, int), np.arange(60))
    kernel = fit_kernel(sites, targets, np.arange(2), rungs=1)
    assert kernel.lengths[1] > 5 * kernel.lengths[0] and 0.02 < kernel.luck + NOISE < 0.08
    theirs = GaussianProcessRegressor(
        kernel.signal * Matern(kernel.lengths, nu=2.5) + 1,
        alpha=kernel.luck + NOISE,
        optimizer=None,
    )
    np.testing.assert_allclose(
        Posterior(kernel, sites, targets).predict(others, 0),
        theirs.fit(points, targets).predict(others, return_std=True),
        atol=1e-7,
    )


def test_the_gaussian_process_learns_between_which_rungs_the_order_changes():
    x = np.random.default_rng(0).random(20)
    sites = Sites(np.tile(x, 3)[:, None], np.repeat(np.arange(3), 20), np.tile(np.arange(20), 3))
    targets = np.r_[np.sin(6 * x), np.sin(6 * x) - 1, np.cos(9 * x) - 2]
    correlations = fit_kernel(sites, targets, np.arange(1), rungs=3).between_rungs()
    assert correlations[0, 1] > 0.85 and correlations[1, 2] < 0.6


def bowl(config, centre):
    return sum((config[name] - centre) ** 2 for name in "xy")


def test_a_curve_that_still_falls_outranks_one_that_has_levelled():
    curves = {0: [0.5, 0.5, 0.5], 1: [0.3, 0.3, 0.3], 2: [0.9, 0.7, 0.55]}
    curves |= dict.fromkeys(range(3, 9), (0.8, 0.8, 0.8))

    def promoted(given):
        optimizer = hpo.Optimizer(ConfigurationSpace({"x": (0.0, 1.0)}), 3, 9)
        for job in [optimizer.ask() for _ in curves]:
            optimizer.tell(job, curves[job.trial][-1], curve=given(curves[job.trial]))
        return {optimizer.ask().trial for _ in range(3)} & {0, 2}

    assert promoted(np.array) == promoted(lambda curve: dict(enumerate(curve, 1))) == {2}
    assert promoted(lambda curve: None) == {0}


@pytest.mark.parametrize("decay", [lambda budget: 1 / budget, lambda budget: 0.01 + 0.5**budget])
def test_the_steep_fall_of_a_bad_start_does_not_make_it_a_leader(decay):
    space = ConfigurationSpace({"x": (0.0, 1.0), "y": (0.0, 1.0)})
    jobs = drive(
        hpo.Optimizer(space, 1, 27),
        300,
        lambda config, budget: 0.1 + bowl(config, 0.3) * decay(budget),
    )
    finished = [bowl(job.config, 0.3) for job in jobs if job.budget == 27]
    assert min(finished) < 0.002 and max(finished) < 0.05


@pytest.mark.parametrize("misleads", [False, True])
def test_trials_start_higher_only_where_the_first_rungs_mislead(misleads):
    def loss(config, budget):
        return bowl(config, 0.9 if misleads and budget < 9 else 0.25) + 1 / budget

    space = ConfigurationSpace({"x": (0.0, 1.0), "y": (0.0, 1.0)})
    for seed in range(3):
        jobs = drive(hpo.Optimizer(space, 1, 27, seed=seed), 810, loss)
        late = jobs[len(jobs) * 2 // 3 :]
        rungs = Counter(job.budget for job in late)
        assert (rungs[9] > 0.8 * rungs[1]) == misleads
        assert min(bowl(job.config, 0.25) for job in jobs if job.budget == 27) < 0.01


def test_a_warm_start_is_tried_first_as_near_as_the_space_allows():
    earlier = [
        {"kind": "b", "rate": 5.0, "units": 100.4, "depth": 5, "gone": 1, "momentum": 0.9},
        {"kind": "c", "flag": True},  # forbidden here
        {"kind": "z", "momentum": 0.9, "rate": "fast"},
    ]
    space = mixed_space()
    jobs = drive(hpo.Optimizer(space, 1, 9, warm_start=earlier), 30)
    default = dict(space.get_default_configuration())
    trials = {job.trial: job for job in jobs}
    nearest = {"kind": "b", "rate": 1.0, "units": 100, "depth": 4, "momentum": 0.9}
    assert trials[0].config == default | nearest and trials[0].budget == 9
    assert trials[1].config == pytest.approx(default)
    assert [trials[number].origin for number in range(3)] == ["imported", "imported", "random"]


def test_a_prior_in_the_space_guides_the_proposals():
    space = ConfigurationSpace()
    space.add(Float("x", (0, 1), distribution=Normal(0.8, 0.05)), Float("y", (0, 1)))
    jobs = drive(hpo.Optimizer(space, 1, 1), 40, lambda config, _: config["y"])
    assert 0.7 < median(job.config["x"] for job in jobs if job.origin == "model") < 0.95


def units_squared(config):
    return config["units"] ** 2


def test_a_cost_puts_cheap_configs_first_and_still_samples_the_whole_space():
    space = ConfigurationSpace({"x": (0.0, 1.0), "units": (1, 100)})

    def firsts(seed, cost):
        optimizer = hpo.Optimizer(space, 1, 9, seed=seed, cost=cost)
        jobs = drive(optimizer, 60, lambda config, _: (config["x"] - 0.3) ** 2)
        return [job for job in jobs if not job.start]

    def mean_units(jobs, origin):
        return np.mean([job.config["units"] for job in jobs if job.origin == origin])

    thrifty, plain = ([firsts(seed, cost) for seed in range(8)] for cost in (units_squared, None))
    openings = [[job for job in jobs if job.origin == "random"][:6] for jobs in thrifty]
    for jobs in openings:
        assert jobs == sorted(jobs, key=lambda job: job.config["units"])
    assert 40 < np.mean([mean_units(jobs, "random") for jobs in openings]) < 60
    proposed = [np.mean([mean_units(jobs, "model") for jobs in each]) for each in (thrifty, plain)]
    assert proposed[0] < proposed[1] / 2


def test_a_costly_optimum_is_found_all_the_same():
    space = ConfigurationSpace({"x": (0.0, 1.0), "units": (1, 100)})

    def loss(config, budget):
        return (config["x"] - 0.3) ** 2 + (1 - config["units"] / 90) ** 2 + 1 / budget

    jobs = drive(hpo.Optimizer(space, 1, 9, cost=units_squared), 200, loss)
    assert min(loss(job.config, job.budget) for job in jobs) < 1 / 9 + 0.005


def test_a_study_with_costs_is_rebuilt_from_its_jobs():
    whole, rebuilt = (hpo.Optimizer(mixed_space(), 1, 9, cost=units_squared) for _ in range(2))
    for job in drive(whole, 40):
        rebuilt.adopt(job)
        rebuilt.tell(job, mixed_loss(job.config, job.budget))
    assert drive(rebuilt, 40) == drive(whole, 40)


@pytest.mark.parametrize("cost", [3, lambda _: 0, lambda _: math.nan, lambda _: "high"])
def test_a_cost_that_is_no_positive_number_is_refused(cost):
    with pytest.raises(hpo.InputError, match="cost"):
        hpo.Optimizer(mixed_space(), 1, 9, cost=cost)


def test_proposed_trials_pass_a_rung_where_most_have_not_begun_to_learn():
    def loss(config, budget):
        return 9.0 if budget == 1 and config["rate"] < 0.1 else mixed_loss(config, budget) / 2

    jobs = drive(hpo.Optimizer(mixed_space(), 1, 27), 200, loss)[:-1]
    started, went_on = (
        Counter(job.origin for job in jobs if job.start == start) for start in (0, 1)
    )
    assert went_on["model"] >= started["model"] - 1 > 5
    assert went_on["random"] < started["random"] / 2
