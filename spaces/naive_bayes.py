"""The papers give no smoothing, and Laplace's 1 would drown weights as small as TF-IDF's."""

from hpo.spaces.linear_svm import BAG_OF_WORDS
from hpo.spaces.parameters import Entry, Range, positive

ENTRY = Entry({"smoothing": positive(0.01, Range(1e-4, 1, log=True)), **BAG_OF_WORDS})
