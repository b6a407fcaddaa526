"""Linear models over bags of words. scikit-learn fits them; predicting needs only SciPy."""
