import numpy as np
import pytest

from hpo.analysis.intervals import paired_difference


@pytest.mark.parametrize(
    ("documents", "seeds", "luck"), [(30, 1, 0), (1000, 1, 0), (1000, 3, 0.03), (4000, 5, 0.03)]
)
def test_the_interval_holds_the_true_difference_19_times_in_20(documents, seeds, luck):
    rng, held, widths = np.random.default_rng(0), [], []
    for _ in range(600):
        difficulty = rng.random(documents)  # which both models share
        one, other = (
            (difficulty + rng.normal(0, 0.05, documents) < rng.normal(skill, luck, (seeds, 1)))
            for skill in (0.55, 0.5)
        )
        _, (low, high) = paired_difference(one.astype(float), other.astype(float))
        held.append(low <= 0.05 <= high)
        widths.append(high - low)
    assert 0.93 < np.mean(held) < 0.995
    if not luck:  # and it is far narrower than one that ignores the pairing
        assert np.mean(widths) < 0.65 * 2 * 1.96 * np.sqrt(0.5 / documents)
