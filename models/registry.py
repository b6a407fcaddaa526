"""The models, by the name that a study file gives them. Importing this loads none of them."""

from pkgutil import resolve_name

from hpo.errors import InputError, suggest
from hpo.models.model import Model

# Each has its parameters in the module of `spaces/` that bears its name.
CLASSES = {
    "kim-cnn": "hpo.models.networks.kim_cnn:KimCnn",
    "ral": "hpo.models.networks.ral:Ral",
    "ral-transformer": "hpo.models.networks.ral_transformer:RalTransformer",
    "naive-bayes": "hpo.models.linear.naive_bayes:NaiveBayes",
    "linear-svm": "hpo.models.linear.linear_svm:LinearSvm",
    "hierarchical-svm": "hpo.models.linear.hierarchical_svm:HierarchicalSvm",
    "fasttext": "hpo.models.networks.fasttext:FastText",
    "gru": "hpo.models.networks.gru:Gru",
    "han": "hpo.models.networks.han:Han",
    "vdcnn": "hpo.models.networks.vdcnn:Vdcnn",
    "leam": "hpo.models.networks.leam:Leam",
    "tree-cnn": "hpo.models.networks.tree_cnn:TreeCnn",
    "deeppatent": "hpo.models.networks.deeppatent:DeepPatent",
    "ulmfit": "hpo.models.networks.ulmfit:Ulmfit",
    "bert": "hpo.models.networks.bert:Bert",
}


def model_class(name: str) -> type[Model]:
    """One of ours, or a user's own, which is named as `module:Class`."""
    if name in CLASSES:
        ours: type[Model] = resolve_name(CLASSES[name])
        return ours
    if ":" not in name:
        raise InputError(
            f"There is no model {name!r}. {suggest(name, CLASSES)} "
            "Name a model of your own as module:Class."
        )
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(
            f"The model {name!r} cannot be imported ({error}). "
            "Install its package, or put its module's folder on PYTHONPATH."
        ) from error
    if not (isinstance(found, type) and issubclass(found, Model)):
        raise InputError(f"{name} is not a model. Derive it from hpo's Network or Fitted.")
    if found.__abstractmethods__:
        raise InputError(f"{name} lacks {', '.join(sorted(found.__abstractmethods__))}. Add that.")
    return found
