"""Adam for a table of word vectors, touching only the rows that a batch reads.

Adam keeps moving a row after its last gradient, by momentum. Those moves are put off until the
row is next read, and then replayed in the cache. The result is dense Adam's, to rounding.
"""

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

# By then momentum has decayed below float32's resolution.
_LONGEST_REPLAY = 160


@numba.njit(parallel=True, nogil=True, cache=True, error_model="numpy")
def catch_up(
    weights: Floats,
    means: Floats,
    squares: Floats,
    steps_taken: Indices,  # by row
    rows: Indices,
    step: int,
    step_sizes: Floats,  # by step: the learning rate over the means' bias correction
    corrections: Floats,  # by step: one over the root of the squares' bias correction
    constants: tuple[float, float, float],
) -> None:
    """Takes the steps without a gradient that `rows` have missed before `step`."""
    beta1, beta2, epsilon = constants
    for index in numba.prange(len(rows)):
        row = rows[index]
        first, steps_taken[row] = steps_taken[row], step
        if first == step or not squares[row].any():
            continue
        weight, mean, square = weights[row], means[row], squares[row]
        roots = np.sqrt(square)
        moved = np.zeros_like(roots)
        mean_decay = root_decay = 1.0
        for missed in range(first, min(step, first + _LONGEST_REPLAY)):
            mean_decay *= beta1
            root_decay *= beta2**0.5
            size = np.float32(step_sizes[missed] * mean_decay)
            scale = np.float32(corrections[missed] * root_decay)
            for column in range(len(roots)):
                moved[column] += size / (roots[column] * scale + np.float32(epsilon))
        # Exactly 0 after a long gap, since subnormal numbers are slow.
        mean_left = np.float32(mean_decay if step - first <= _LONGEST_REPLAY else 0)
        square_left = np.float32(beta2 ** (step - first))
        for column in range(len(roots)):
            weight[column] -= mean[column] * moved[column]
            mean[column] *= mean_left
            square[column] *= square_left


@numba.njit(parallel=True, nogil=True, cache=True, error_model="numpy")
def update(
    weights: Floats,
    means: Floats,
    squares: Floats,
    steps_taken: Indices,
    rows: Indices,
    step: int,
    step_sizes: Floats,
    corrections: Floats,
    constants: tuple[float, float, float],
    gradients: Floats,
) -> None:
    """Takes `step` for distinct rows that have caught up."""
    mean_gain, square_gain = np.float32(1 - constants[0]), np.float32(1 - constants[1])
    size, scale, epsilon = step_sizes[step], corrections[step], np.float32(constants[2])
    for index in numba.prange(len(rows)):
        row = rows[index]
        steps_taken[row] = step + 1
        weight, mean, square, gradient = weights[row], means[row], squares[row], gradients[index]
        for column in range(len(weight)):
            mean[column] += mean_gain * (gradient[column] - mean[column])
            square[column] += square_gain * (gradient[column] * gradient[column] - square[column])
            weight[column] -= size * mean[column] / (np.sqrt(square[column]) * scale + epsilon)
