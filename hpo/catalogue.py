"""Pairs each model with its parameters."""

from importlib import import_module

from hpo.errors import InputError
from hpo.models.registry import CLASSES, model_class
from hpo.spaces.parameters import Entry

BASELINE = "linear-svm"  # every text study scores it too
BASELINE_MEMORY_GB = 2.0

MODELS: dict[str, Entry] = {
    name: import_module(f"hpo.spaces.{name.replace('-', '_')}").ENTRY for name in CLASSES
}


def find_entry(name: str) -> Entry:
    """A model of the user's own carries its entry."""
    if name in MODELS:
        return MODELS[name]
    kind = model_class(name)
    if not isinstance(entry := kind.entry, Entry):
        raise InputError(f"{name} declares no parameters. Give the class `entry = Entry({{...}})`.")
    needed = [*kind.needed_parameters]
    if "embeddings" in entry.parameters:
        needed += ["embedding_size", "vocabulary_size"]
    if missing := [each for each in needed if each not in entry.parameters]:
        raise InputError(f"{name} lacks the parameter {missing[0]!r}. Add it to its entry.")
    if kind.has_epochs != (entry.epochs is not None):
        remedy = "Give its entry some" if kind.has_epochs else "Take them out of its entry"
        raise InputError(f"{name} {'needs' if kind.has_epochs else 'has no'} epochs. {remedy}.")
    return entry
