"""The best configs of earlier studies, for a new one to try first."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from ConfigSpace import ConfigurationSpace

from hpo.errors import InputError
from hpo.spaces.encoding import Config
from hpo.study import load_study

CONFIGS_FROM_EACH = 4  # more would hold the search where the earlier one ended


def best_configs(folders: Sequence[Path], space: ConfigurationSpace) -> list[Config]:
    """Every winner, then every runner-up, and so on. Scores stay behind: the data may differ."""
    rankings = []
    for folder in folders:
        study = load_study(folder)
        if not set(space) & set(study.space):
            raise InputError(
                f"{folder} searched {', '.join(study.space)}, and this study searches "
                f"{', '.join(space)}. Warm-start from a study that shares a parameter."
            )
        rankings.append([best.config for best in study.ranking(CONFIGS_FROM_EACH)])
    return [config for place in zip_longest(*rankings) for config in place if config]
