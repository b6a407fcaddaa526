"""Word vectors: trained on the corpus, or read from users' files."""
