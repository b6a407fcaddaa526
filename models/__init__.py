"""Text classifiers: the corpus, the networks, training, metrics and saved models."""

import os

# OpenMP's idle threads spin for milliseconds by default. When anything else wants a core, that
# makes a step ten times slower. It is read as PyTorch loads, and workers inherit it.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
