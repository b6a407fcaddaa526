"""A reader for each kind of file. All give their rows as `Table`s."""
