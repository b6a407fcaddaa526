"""The networks, by the name that a study file gives them. Importing this loads none of them."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hpo.models.networks.base import Network

NETWORKS = {
    "kim-cnn": "hpo.models.networks.kim_cnn:KimCnn",
    "ral": "hpo.models.networks.ral:Ral",
    "ral-transformer": "hpo.models.networks.ral_transformer:RalTransformer",
}


def network_class(name: str) -> "type[Network]":
    found: type[Network] = resolve_name(NETWORKS[name])
    return found
