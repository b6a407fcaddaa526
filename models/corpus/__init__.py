"""Reading labelled documents, and storing and splitting them for training."""
