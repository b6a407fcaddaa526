"""A study file that follows a report's advice."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit
from ConfigSpace.hyperparameters import NumericalHyperparameter

from hpo.analysis.suggestions import Suggestion
from hpo.analysis.tables import StudyTables


def next_study_file(
    tables: StudyTables, suggestions: Mapping[str, Suggestion], search: Mapping[str, Any]
) -> str:
    """`search` replaces entries of that table. `[workers]` is left out: it can hold secrets."""
    assert tables.study_file is not None
    file, parameters = tables.study_file, tomlkit.table()
    for name, suggestion in suggestions.items():
        parameter, change, values = tables.space[name], suggestion.change, suggestion.values
        setting = tomlkit.inline_table()
        if isinstance(parameter, NumericalHyperparameter):
            setting.update(low=values[0], high=values[1], log=parameter.log)
        else:
            setting.update(choices=values)
        entry = tomlkit.item(values[0]) if len(set(values)) == 1 else setting
        parameters[name] = entry if change == "kept" else entry.comment(change)
    parameters.update(tables.fixed)
    settings = {**file["search"], **search, "warm_start": str(tables.folder)}
    if settings["optimizer"] == "bohb":  # which has no warm start
        del settings["warm_start"]
    heading = ""
    if Path(settings["space"]).is_absolute():
        del settings["space"]
        heading = (
            "# These ranges replace the space's file, without its priors, conditions and\n"
            "# forbidden clauses.\n"
        )
    document = {
        "data": file["data"],
        "model": {"name": file["model"]["name"]},
        "parameters": parameters,
        "search": settings,
    }
    return heading + tomlkit.dumps(document)
