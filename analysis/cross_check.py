"""The `fanova` package's shares for the same results, where the user has installed it."""

import logging
import warnings
from collections.abc import Iterable, Sequence
from importlib import import_module
from unittest import mock

import numpy as np
import pandas as pd
from ConfigSpace import CategoricalHyperparameter, ConfigurationSpace, Float
from ConfigSpace.hyperparameters import NumericalHyperparameter

from hpo.analysis.findings import Importance
from hpo.analysis.grid import Floats
from hpo.analysis.results import study_results
from hpo.analysis.tables import StudyTables
from hpo.errors import InputError
from hpo.spaces.encoding import Rows, sample_unconstrained


def check_installed() -> None:
    try:
        import_module("fanova")
    except ImportError as error:
        raise InputError(
            f"--cross-check needs the fanova package ({error}), which is free for academic and "
            "non-commercial use only. docs/report.md says how to install it."
        ) from error


def cross_check(tables: StudyTables, importance: Importance) -> dict[str, float]:
    """Main shares from the results at the headline's budget. Empty if nothing is ranked."""
    if not importance.reliable:
        return {}
    results = study_results(tables)
    assert results.budgets is not None
    chosen = results.budgets == importance.budget
    names = [name for name in importance.main if tables.space[name].size > 1]
    effects = [(name,) for name in names]
    shares = package_shares(tables.space, results.rows[chosen], results.scores[chosen], effects)
    return dict(zip(names, shares, strict=True))


def package_shares(
    space: ConfigurationSpace, rows: Rows, scores: Floats, effects: Iterable[Sequence[str]]
) -> list[float]:
    """Each effect is one parameter or a pair.

    The package knows neither log scales nor conditions. So it gets ranges as they are encoded, and
    a random value for each inactive parameter, which makes its shares mean what ours do.
    """
    rows = np.where(
        np.isnan(rows), sample_unconstrained(space, len(rows), np.random.default_rng(0)), rows
    )
    encoded, varying = ConfigurationSpace(), [name for name in space if space[name].size > 1]
    for index, name in enumerate(varying):
        if isinstance(space[name], NumericalHyperparameter):
            encoded.add(Float(f"{index:06}", (0, 1)))
        else:
            encoded.add(CategoricalHyperparameter(f"{index:06}", [*range(int(space[name].size))]))
    table = np.column_stack([rows[:, space.index_of[name]] for name in varying])
    is_range = [isinstance(each, NumericalHyperparameter) for each in encoded.values()]
    table = np.where(is_range, table.clip(0, 1), table)
    # It uses a name that NumPy has dropped, and sets up logging for the whole program.
    with (
        mock.patch.object(np, "float", float, create=True),
        mock.patch.object(logging, "basicConfig"),
        warnings.catch_warnings(action="ignore"),
    ):
        columns = pd.DataFrame(table, columns=list(encoded))
        forest = import_module("fanova").fANOVA(columns, scores, encoded, seed=0)
        keys = (tuple(sorted(map(varying.index, names))) for names in effects)
        return [float(forest.quantify_importance(k)[k]["individual importance"]) for k in keys]
