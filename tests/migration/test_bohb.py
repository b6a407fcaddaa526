"""Published BOHB, against hpbandster's own brackets."""

import sys
from collections import Counter, defaultdict
from statistics import median
from types import SimpleNamespace

import numpy as np
import pytest
from ConfigSpace import (
    ConfigurationSpace,
    Constant,
    EqualsCondition,
    ForbiddenAndConjunction,
    ForbiddenEqualsClause,
    OrdinalHyperparameter,
)
from hpbandster.core.worker import Worker
from hpbandster.optimizers import BOHB
from simulation import Simulation

import hpo
from hpo.models.corpus.splits import draw_split
from hpo.models.corpus.store import Corpus
from hpo.search.master import Master, restored_master
from hpo.searching import Search
from hpo.text_study import prepare
from hpo.workers.cache import inputs_folder

SPACE = ConfigurationSpace({"x": (0.0, 1.0)})


def loss(job):
    return (job.config["x"] - 0.3) ** 2 + 1 / job.budget


def optimize(objective=loss, space=SPACE, **settings):
    usual = {"optimizer": "bohb", "max_budget": 9, "workers": 0}
    return hpo.optimize(objective, space, **usual | settings)


def agenda(iterations, top=9, eta=3):
    return Search(
        space=SPACE,
        optimizer="bohb",
        min_budget=1,
        max_budget=top,
        eta=eta,
        total_budget=None,
        hours=None,
        direction="minimize",
        finalists=0,
        seed=0,
        iterations=iterations,
        resampled=True,
    ).agenda()


def simulate(agenda, workers, score=loss):
    simulation = Simulation(Master(agenda, []), score, lambda job, _: job.cost + job.config["x"])
    simulation.at(0, simulation.add_node, "a", workers)
    return simulation.run()


@pytest.mark.parametrize(("rungs", "eta", "workers"), [(3, 3, 1), (3, 3, 7), (4, 2, 3)])
def test_brackets_are_hpbandsters_and_promote_the_best_of_a_whole_rung(rungs, eta, workers):
    theirs = SimpleNamespace(max_SH_iter=rungs, eta=eta, budgets=[eta**k for k in range(rungs)])
    theirs.config_generator = SimpleNamespace(get_config=None)
    jobs = simulate(agenda(rungs + 1, theirs.budgets[-1], eta), workers).jobs
    assert {job.draw for job in jobs} == set(range(-rungs, 1))
    for iteration in range(rungs + 1):
        bracket = BOHB.get_next_iteration(theirs, iteration)
        ours = [job for job in jobs if job.draw == -iteration]
        sizes = dict(zip(bracket.budgets, bracket.num_configs, strict=True))
        assert Counter(job.budget for job in ours) == sizes
        assert all((job.start == 0) == (job.budget == bracket.budgets[0]) for job in ours)
        for budget in bracket.budgets[1:]:
            below = sorted((job for job in ours if job.budget == budget // eta), key=loss)
            promoted = [job.trial for job in ours if job.budget == budget]
            assert promoted == [job.trial for job in below[: sizes[budget]]]


def test_a_free_worker_opens_the_next_bracket():
    assert [job.budget for job in simulate(agenda(3), workers=11).jobs[:11]] == [1] * 9 + [3] * 2


def test_stored_jobs_rebuild_overlapping_brackets_with_failures():
    def score(job):
        return loss(job) if job.trial in (2, 5) or (job.trial > 8 and job.trial % 4) else None

    first = simulate(agenda(5), workers=4, score=score)
    ended = [(attempt.job, attempt.result) for attempt in first.ended]
    failed = {job.trial: job.budget for job, result in ended if result.score is None}
    assert failed and all(job.budget <= failed.get(job.trial, 9) for job in first.jobs)
    rebuilt = restored_master(agenda(5), first.jobs, ended, 0).agenda
    assert rebuilt.next_jobs(0) == []
    (job,) = restored_master(agenda(6), first.jobs, ended, 0).agenda.next_jobs(0)
    assert (job.draw, job.budget) == (-5, 9)


def test_an_extended_study_is_the_one_that_its_seed_gives(tmp_path):
    np.random.seed(1)
    whole = optimize(max_budget=3, iterations=5)
    assert np.random.rand() == np.random.RandomState(1).rand()
    optimize(max_budget=3, iterations=3, directory=tmp_path)
    extended = optimize(max_budget=3, iterations=5, directory=tmp_path)
    assert extended.jobs == whole.jobs and "model" in {job.origin for job in whole.jobs}
    assert optimize(iterations=1, seed=1).jobs[0].config != whole.jobs[0].config


def test_finalists_follow_each_extension_and_total_budget_still_holds(tmp_path):
    for rounds, iterations in enumerate((8, 18), 1):
        study = optimize(iterations=iterations, max_budget=1, finalists=2, directory=tmp_path)
        assert (study.best.draws[0] - 1) // 3 == rounds - 1
    assert 16 < optimize(total_budget=25).status()["epochs"] <= 25


@pytest.mark.filterwarnings("error")
def test_the_model_learns_in_a_mixed_space():
    space = ConfigurationSpace(
        {"x": (0.0, 1.0), "flag": [True, False], "depth": (1, 4), "widths": [(3,), (3, 4)]}
    )
    space.add(Constant("kind", "cnn"), OrdinalHyperparameter("size", [8, 16, 32]))
    space.add(EqualsCondition(space["depth"], space["flag"], True))
    banned = ForbiddenEqualsClause(space["flag"], False), ForbiddenEqualsClause(space["size"], 8)
    space.add(ForbiddenAndConjunction(*banned))
    configs = defaultdict(list)

    def objective(job):
        configs[job.origin].append(job.config)
        return loss(job)

    study = optimize(objective, space, max_budget=1, iterations=36)
    assert study.status()["failed"] == 0 and len(configs["model"]) > 8
    for config in configs["model"] + configs["random"]:
        assert ("depth" in config) == config["flag"] and (config["flag"] or config["size"] > 8)
        assert config["kind"] == "cnn" and config["widths"] in [(3,), (3, 4)]
    away = {name: median(abs(each["x"] - 0.3) for each in some) for name, some in configs.items()}
    assert away["model"] < away["random"]


def test_a_study_file_resamples_and_its_finalists_get_other_draws(study_file):
    changes = {"optimizer": "bohb", "split": "resampled", "iterations": 10, "max_epochs": 1}
    prepared = prepare(study_file, {f"search.{key}": each for key, each in changes.items()})
    simulation = Simulation(
        Master(prepared.search.agenda(), []), lambda job: job.config.get("dropout", 0)
    )
    simulation.at(0, simulation.add_node, "a", 1)
    jobs, scoring = simulation.run().jobs, prepared.objective
    finals = ["finalist", "finalist", "default", "baseline"]
    assert [job.purpose for job in jobs] == ["search"] * 10 + finals
    corpus = Corpus(inputs_folder() / scoring.recipe.corpus)
    splits = [
        draw_split(corpus, scoring.split, fraction=0.2, seed=0, draw=job.draw) for job in jobs
    ]
    assert len({frozenset(split.validation) for split in splits}) == 10 + 1
    assert {len(split.train) for split in splits} == {400}


@pytest.mark.parametrize("change", [{"search.split": "resampled"}, {"search.iterations": 2}])
def test_other_optimisers_have_no_iterations(tmp_path, study_file, change):
    with pytest.raises(hpo.InputError, match='set optimizer = "bohb"'):
        hpo.run(study_file, tmp_path / "a", change)


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "hpbandster.optimizers.config_generators.bohb", None)
    with pytest.raises(hpo.InputError, match=r"pip install 'hpo-studies\[hpbandster\]'"):
        optimize()


@pytest.mark.parametrize("as_instance", [False, True])
def test_a_worker_is_an_objective(as_instance):
    class Parabola(Worker):
        def __init__(self, *arguments, centre=0.3, **settings):
            super().__init__(*arguments, **settings)
            self.centre = centre

        def compute(self, config_id, config, budget, working_directory):
            assert len(config_id) == 3 and type(budget) is float and type(working_directory) is str
            return {"loss": abs(config["x"] - self.centre) + budget, "info": {}}

    worker, centre = (Parabola("run", centre=0.8), 0.8) if as_instance else (Parabola, 0.3)
    frame = optimize(worker, iterations=1, workers=int(as_instance)).to_frame()
    assert len(frame) == 13
    assert np.allclose(frame["score"], abs(frame["x"] - centre) + frame["budget"])


def test_a_worker_that_cannot_run_as_given_is_refused():
    class Needy(Worker):
        def __init__(self, data, **settings):
            super().__init__(**settings)

    with pytest.raises(hpo.InputError, match="Pass an instance"):
        optimize(Needy)
    with pytest.raises(hpo.InputError, match="Leave direction out"):
        optimize(Worker, direction="maximize")
