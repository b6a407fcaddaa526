"""fANOVA, the checks on it, and every page and plot."""
