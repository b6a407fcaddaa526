"""Text classifiers: the corpus, the networks, training, metrics and saved models."""
