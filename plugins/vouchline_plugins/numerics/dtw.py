"""Dynamic time warping, and the average of several sequences under it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin import Floats, compiled
from vouchline_plugins.numerics.kmeans import cell_sums
from vouchline_plugins.numerics.time_normalisation import linear

AVERAGING_ROUNDS = 3


def squared_distances(frames: Floats, template: Floats) -> Floats:
    """`(frames, template frames)`."""
    norms = np.vecdot(frames, frames)[:, None] + np.vecdot(template, template)
    return np.maximum(norms - 2 * frames @ template.T, 0)


@compiled()
def warp(costs: Floats) -> tuple[float, NDArray[np.intp]]:
    """The mean cost of the best path between opposite corners, and its `(steps, 2)` cells.

    Steps are symmetric: a diagonal one counts twice, so that every path weighs the same.
    """
    rows, columns = costs.shape
    total = np.full((rows + 1, columns + 1), np.inf)
    total[0, 0] = 0.0
    for i in range(rows):
        for j in range(columns):
            straight = min(total[i, j + 1], total[i + 1, j]) + costs[i, j]
            total[i + 1, j + 1] = min(straight, total[i, j] + 2 * costs[i, j])

    path = np.empty((rows + columns, 2), np.intp)
    i, j, step = rows - 1, columns - 1, len(path)
    while i >= 0 and j >= 0:
        step -= 1
        path[step, 0], path[step, 1] = i, j
        if total[i, j] + costs[i, j] <= min(total[i, j + 1], total[i + 1, j]):
            i, j = i - 1, j - 1
        elif total[i, j + 1] < total[i + 1, j]:
            i -= 1
        else:
            j -= 1
    return total[rows, columns] / (rows + columns), path[step:]


def average(sequences: Sequence[Floats], length: int) -> Floats:
    """A `(length, dims)` template: each frame is the mean of the frames that warp onto it."""
    template = np.mean([frames[linear(frames, length)] for frames in sequences], axis=0)
    for _ in range(AVERAGING_ROUNDS):
        paths = [warp(squared_distances(frames, template))[1] for frames in sequences]
        warped = np.concatenate([f[path[:, 0]] for f, path in zip(sequences, paths, strict=True)])
        cells = np.concatenate(paths)[:, 1]
        template = cell_sums(warped, cells, length) / np.bincount(cells)[:, None].astype(np.float32)
    return template
