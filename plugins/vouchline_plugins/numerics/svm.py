"""A linear support vector machine, for a few hundred long vectors."""

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Floats, compiled

TOLERANCE = 1e-4
MAX_PASSES = 1000


def linear_svm(vectors: Floats, positive: NDArray[np.bool_], cost: float) -> tuple[Floats, float]:
    """The weights and bias that minimise the hinge loss on `(examples, dims)`.

    The bias is the weight of a constant feature, so it is regularised like the others.
    """
    signs = np.where(positive, 1.0, -1.0)
    gram = (vectors @ vectors.T + 1) * np.outer(signs, signs)
    signed = _dual_coordinate_descent(gram, cost) * signs
    return signed.astype(np.float32) @ vectors, float(signed.sum())


@compiled()
def _dual_coordinate_descent(gram: NDArray[np.float64], cost: float) -> NDArray[np.float64]:
    multipliers = np.zeros(len(gram))
    gradient = -np.ones(len(gram))
    for _ in range(MAX_PASSES):
        largest = 0.0
        for i in range(len(gram)):
            moved = min(max(multipliers[i] - gradient[i] / gram[i, i], 0.0), cost)
            step = moved - multipliers[i]
            multipliers[i] = moved
            gradient += step * gram[i]
            largest = max(largest, abs(step) * gram[i, i])
        if largest < TOLERANCE:
            break
    return multipliers
