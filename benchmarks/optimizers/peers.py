"""The other tools, through their own packages. Each imports its package when it is built."""

import copy
import logging
import tempfile
from collections import deque
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
from ConfigSpace import CategoricalHyperparameter, UniformIntegerHyperparameter

from benchmarks.optimizers.simulation import Config, Order, Task

ETA = 3


def _seeded_space(task: Task, seed: int):
    space = copy.deepcopy(task.space)
    space.seed(seed)
    np.random.seed(seed)
    return space


def _plain(config) -> Config:
    return {name: np.asarray(value).item() for name, value in dict(config).items()}


class Random:
    def __init__(self, task: Task, seed: int, workers: int) -> None:
        self._space, self._epochs = _seeded_space(task, seed), task.epochs

    def ask(self) -> Order:
        return Order(_plain(self._space.sample_configuration()), self._epochs, None)

    def tell(self, order: Order, errors: np.ndarray, seconds: float) -> None:
        """It learns nothing."""


class HpBandSter:
    """Its own master, generator and brackets. Only the network is taken out."""

    def __init__(self, task: Task, seed: int, workers: int) -> None:
        from hpbandster.optimizers import BOHB

        space = _seeded_space(task, seed)
        with mock.patch("hpbandster.core.master.Dispatcher"):
            self._master = BOHB(space, eta=ETA, min_budget=1, max_budget=task.epochs, run_id="0")

    def ask(self) -> Order:
        master = self._master
        while True:  # as in its `Master.run`
            for number in master.active_iterations():
                if run := master.iterations[number].get_next_run():
                    return Order(_plain(run[1]), round(run[2]), run, trial=run[0])
            master.iterations.append(master.get_next_iteration(len(master.iterations)))

    def tell(self, order: Order, errors: np.ndarray, seconds: float) -> None:
        name, config, budget = order.ticket
        self._master.job_callback(
            SimpleNamespace(
                id=name,
                kwargs={"config": config, "budget": budget},
                result={"loss": errors[-1]} if np.isfinite(errors[-1]) else None,
                exception=None,
                timestamps={},
            )
        )


class Optuna:
    """A trial reports at each step where a pruner can act, and goes on unless it is pruned."""

    def __init__(self, task: Task, seed: int, workers: int, sampler: str, pruner: str) -> None:
        import optuna

        optuna.logging.set_verbosity(logging.ERROR)
        rungs = {"min_resource": 1, "reduction_factor": ETA}
        self._study = optuna.create_study(
            study_name=f"seed {seed}",  # Hyperband draws its brackets from the name
            sampler=optuna.samplers.GPSampler(seed=seed)
            if sampler == "gp"
            else optuna.samplers.TPESampler(
                seed=seed, multivariate=True, group=True, constant_liar=workers > 1
            ),
            pruner=optuna.pruners.HyperbandPruner(max_resource=task.epochs, **rungs)
            if pruner == "hyperband"
            else optuna.pruners.SuccessiveHalvingPruner(**rungs),
        )
        self._task, self._pruned = task, optuna.trial.TrialState.PRUNED
        self._going_on: deque[Order] = deque()

    def ask(self) -> Order:
        if self._going_on:
            return self._going_on.popleft()
        trial, space, config = self._study.ask(), self._task.space, {}
        for name, each in space.items():
            if not all(
                rule.satisfied_by_value(config) for rule in space.parent_conditions_of[name]
            ):
                continue
            if isinstance(each, CategoricalHyperparameter):
                config[name] = trial.suggest_categorical(name, each.choices)
            else:
                whole = isinstance(each, UniformIntegerHyperparameter)
                suggest = trial.suggest_int if whole else trial.suggest_float
                config[name] = suggest(name, each.lower, each.upper, log=each.log)
        return Order(config, 1, trial, trial=trial.number)

    def tell(self, order: Order, errors: np.ndarray, seconds: float) -> None:
        trial = order.ticket
        trial.report(errors[-1], order.epochs)
        if order.epochs == self._task.epochs:
            self._study.tell(trial, errors[-1])
        elif trial.should_prune() or not np.isfinite(errors[-1]):
            self._study.tell(trial, state=self._pruned)
        else:
            self._going_on.append(order._replace(epochs=min(ETA * order.epochs, self._task.epochs)))


class Smac:
    """The multi-fidelity facade, set up as in the examples of its manual."""

    def __init__(self, task: Task, seed: int, workers: int) -> None:
        from smac import MultiFidelityFacade, Scenario
        from smac.intensifier import Hyperband

        self._folder = tempfile.TemporaryDirectory()
        scenario = Scenario(
            _seeded_space(task, seed),
            output_directory=Path(self._folder.name),
            deterministic=True,
            n_trials=100_000,
            min_budget=1,
            max_budget=task.epochs,
            seed=seed,
        )
        self._smac = MultiFidelityFacade(
            scenario,
            lambda config, seed, budget: 0,  # never called
            initial_design=MultiFidelityFacade.get_initial_design(scenario, n_configs=5),
            intensifier=Hyperband(scenario, eta=ETA, incumbent_selection="highest_budget"),
            logging_level=False,
        )
        self._worst = 0.0

    def ask(self) -> Order:
        trial = self._smac.ask()
        return Order(_plain(trial.config), round(trial.budget), trial)

    def tell(self, order: Order, errors: np.ndarray, seconds: float) -> None:
        from smac.runhistory import TrialValue

        # Its forest cannot take an infinity, so a diverged run counts as the worst one so far.
        self._worst = max(self._worst, np.nan_to_num(errors[-1], posinf=1))
        self._smac.tell(order.ticket, TrialValue(min(errors[-1], self._worst), seconds), save=False)


class Dehb:
    def __init__(self, task: Task, seed: int, workers: int) -> None:
        from dehb import DEHB

        self._folder = tempfile.TemporaryDirectory()
        self._dehb = DEHB(
            cs=_seeded_space(task, seed),
            min_fidelity=1,
            max_fidelity=task.epochs,
            eta=ETA,
            seed=seed,
            n_workers=1,  # it starts no Dask cluster; `ask` serves any number of workers
            output_path=self._folder.name,
            save_freq="end",
            log_level="ERROR",
        )

    def ask(self) -> Order:
        job = self._dehb.ask()
        return Order(_plain(job["config"]), round(job["fidelity"]), job)

    def tell(self, order: Order, errors: np.ndarray, seconds: float) -> None:
        self._dehb.tell(order.ticket, {"fitness": errors[-1], "cost": seconds})


PEERS = {
    "hpbandster": HpBandSter,
    "optuna-tpe-hyperband": partial(Optuna, sampler="tpe", pruner="hyperband"),
    "optuna-tpe-halving": partial(Optuna, sampler="tpe", pruner="halving"),
    "optuna-gp-hyperband": partial(Optuna, sampler="gp", pruner="hyperband"),
    "optuna-gp-halving": partial(Optuna, sampler="gp", pruner="halving"),
    "smac": Smac,
    "dehb": Dehb,
    "random": Random,
}
