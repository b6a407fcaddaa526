"""Word vectors: trained on the corpus, or read from users' files."""

METHODS = ("fasttext", "word2vec")  # of training them
SCALE = 0.1  # the root mean square of the numbers in frequent words' vectors
# The scale comes from this many words, so that a row is the same at every vocabulary_size.
SCALING_WORDS = 2000
