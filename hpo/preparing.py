"""All that a study file's jobs need. Bad input surfaces here, before any worker starts."""

import logging
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from hpo.catalogue import BASELINE, BASELINE_MEMORY_GB, MODELS, find_entry
from hpo.errors import InputError, naming
from hpo.models.corpus.building import build_corpus
from hpo.models.corpus.documents import Documents
from hpo.models.corpus.files import real_paths
from hpo.models.corpus.store import Corpus
from hpo.models.corpus.titles import read_titles
from hpo.models.pretrained import prepare_pretrained
from hpo.models.vectors.preparing import prepare_vectors
from hpo.models.vectors.store import Vectors
from hpo.spaces.building import ModelSpace, fixed_config
from hpo.spaces.parameters import Entry, in_effect
from hpo.spaces.stored import listed_values
from hpo.study_file import DataTable, StudyFile
from hpo.workers.cache import inputs_folder, trim_inputs, use_inputs
from hpo.workers.text import Recipe, vectors_key

log = logging.getLogger("hpo")


@dataclass(frozen=True)
class Data:
    corpus: Corpus
    titles: dict[str, str]

    def __str__(self) -> str:
        corpus = self.corpus
        return (
            f"{corpus.training_count:,} training documents in {len(corpus.label_names):,} classes"
        )


def model_entry(file: StudyFile) -> Entry:
    with naming("model.name"):
        return find_entry(file.model.name)


def prepare_data(file: StudyFile) -> Data:
    data = file.data
    if data.test:
        _refuse_test_among(data, data.test, [*data.train, *(data.validation or [])])
    validation = data.source(data.validation) if data.validation else None
    corpus = build_corpus(data.source(data.train), validation, inputs_folder())
    for reason, count in corpus.skipped.items():
        log.warning(f"Skipped {count:,} rows with {reason}.")
    titles = read_titles(Path(data.label_titles), corpus.scheme) if data.label_titles else {}
    if titles:
        _check_titles(f"{data.label_titles}", titles, corpus)
    return Data(corpus, titles)


def _check_titles(place: str, titles: dict[str, str], corpus: Corpus) -> None:
    scheme = corpus.scheme
    nodes = {node for label in corpus.label_names for node in scheme.path(label)}
    if scheme.kind == "path":  # a bare step would become a new label at the top
        by_step = {node.rpartition(scheme.separator)[2]: node for node in sorted(nodes)}
        for step in sorted(titles.keys() & by_step.keys() - nodes):
            raise InputError(f"{place}: write {step!r} as its whole path, {by_step[step]!r}.")
    if not (titled := nodes & titles.keys()):
        raise InputError(
            f"{place} has a title for none of the labels, such as {min(nodes)!r}. "
            "Check data.label_titles."
        )
    log.info(f"Titles for {len(titled):,} of the {len(nodes):,} labels and their ancestors.")


def _refuse_test_among(data: DataTable, test: list[str], others: list[str]) -> None:
    test_files, other_files = (
        set(real_paths(Documents(data.source(paths)).files)) for paths in (test, others)
    )
    for file in sorted(test_files & other_files):
        raise InputError(
            f"{file} is in data.test, and also in data.train or data.validation, so the test "
            "would not be fair. Name the training files one by one, or move it."
        )


def prepare_recipe(file: StudyFile, data: Data, space: ModelSpace, horizon: int) -> Recipe:
    fixed = space.complete({})
    pretrained = filter(None, space.extremes("pretrained") if "pretrained" in fixed else [])
    recipe = Recipe(
        model=file.model.name,
        fixed=fixed,
        corpus=data.corpus.folder.name,
        vectors=_prepare_vectors(file, data, space) if "embeddings" in fixed else {},
        titles=data.titles,
        horizon=horizon,
        pretrained={name: prepare_pretrained(name, inputs_folder()).name for name in pretrained},
    )
    use_inputs(inputs_folder(), recipe.inputs)
    trim_inputs(inputs_folder())
    return recipe


def baseline_recipe(data: Data) -> Recipe:
    config = fixed_config(MODELS[BASELINE].parameters, {"memory_gb": BASELINE_MEMORY_GB})
    corpus = data.corpus.folder.name
    return Recipe(model=BASELINE, fixed=config, corpus=corpus, vectors={}, titles={}, horizon=1)


def _prepare_vectors(file: StudyFile, data: Data, space: ModelSpace) -> dict[str, str]:
    """Trains or reads every set of vectors that the space can ask for."""
    wanted = [each for each in space.extremes("embeddings") if each != "random"]
    sizes = space.searched.get("embedding_size")
    if wanted and sizes is not None and not listed_values(sizes):
        raise InputError(
            "parameters.embedding_size is a range, and each size needs its own vectors. "
            "Give it a few choices instead."
        )
    words = max(space.extremes("vocabulary_size"))
    vectors = {
        vectors_key({"embeddings": embeddings, "embedding_size": size}): prepare_vectors(
            data.corpus, embeddings, size=size, words=words, cache=inputs_folder()
        ).folder.name
        for embeddings, size in product(wanted, space.extremes("embedding_size"))
    }
    if (asked := file.overrides.get("embedding_size")) and "embedding_size" not in in_effect(
        space.complete({})
    ):
        size = Vectors(inputs_folder() / next(iter(vectors.values()))).size
        if asked != size:
            raise InputError(
                f"{wanted[0]} holds vectors of {size} numbers, and embedding_size is {asked}. "
                "Remove embedding_size: a file sets its own."
            )
    return vectors
