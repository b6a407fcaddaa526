"""DeepPatent (Li et al., 2018). We could not confirm its sizes."""

from hpo.spaces import shared
from hpo.spaces.kim_cnn import KIM_CNN
from hpo.spaces.parameters import Entry, Parameter, Range

_CHANGED = {
    **KIM_CNN,
    "filters": Parameter(512, Range(256, 2048)),
    "vocabulary_size": Parameter(100_000),
    "sequence_length": Parameter(100, Range(50, 300)),
    **shared.word_vectors("word2vec", 100, spread=0.3),
}
_FOR_ONE_LABEL = ("label_smoothing", "other_labels")

ENTRY = Entry(
    {name: each for name, each in _CHANGED.items() if name not in _FOR_ONE_LABEL}, epochs=10
)
