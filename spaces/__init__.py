"""Search spaces: the papers', users' overrides of them, and configs as numbers."""
