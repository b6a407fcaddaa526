"""Word vectors: trained on the corpus, or read from users' files."""

METHODS = ("fasttext", "word2vec")  # of training them
