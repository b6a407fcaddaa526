"""Activation functions for Numba's loops. The C library's do not vectorise."""

import numba
import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# Sums may be reordered, so that they vectorise. NaN still spreads, as a diverged run needs.
REORDER = {"reassoc", "contract", "nsz"}


def _tanh_fraction(terms: int) -> tuple[Floats, Floats]:
    """tanh(x) / x as Lambert's continued fraction: two polynomials in x², highest power first."""
    below, above = Polynomial([2 * terms - 1]), Polynomial([1])
    for odd in range(2 * terms - 3, 0, -2):
        below, above = odd * below + Polynomial([0, 1]) * above, below
    return above.coef[::-1].astype(np.float32), below.coef[::-1].astype(np.float32)


# Up to the limit the fraction is within 1e-6 of tanh, and beyond it tanh is as close to 1.
_ABOVE, _BELOW = _tanh_fraction(13)
_LIMIT = np.float32(7.9)


@numba.njit(fastmath=REORDER, error_model="numpy", forceinline=True)
def tanh(value: np.float32) -> np.float32:
    value = _LIMIT if value > _LIMIT else value
    value = -_LIMIT if value < -_LIMIT else value
    square = value * value
    above, below = _ABOVE[0], _BELOW[0]
    for power in range(1, len(_ABOVE)):
        above = above * square + _ABOVE[power]
        below = below * square + _BELOW[power]
    return np.float32(value * above / below)


@numba.njit(fastmath=REORDER, error_model="numpy", forceinline=True)
def sigmoid(value: np.float32) -> np.float32:
    half = np.float32(0.5)
    return half + half * tanh(half * value)
