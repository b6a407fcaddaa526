"""Kim's sizes, on the vectors that RAL's comparison gave Tree-CNN."""

from hpo.spaces import shared
from hpo.spaces.kim_cnn import KIM_CNN
from hpo.spaces.parameters import Entry, Parameter, Range

ENTRY = Entry(
    {
        **KIM_CNN,
        **shared.word_vectors("fasttext", 100, spread=0.3),
        "level_weight": Parameter(1.0, Range(0.0, 1.0), least=0),  # of each upper level's loss
    },
    epochs=10,
)
