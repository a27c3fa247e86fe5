"""Cross-matching: slide two sequences past each other, and merge them where they agree best."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from vouchline.plugin import Floats, compiled


@compiled()
def cross_match(fixed: Floats, moved: Floats, min_overlap: int) -> tuple[float, int]:
    """The highest Pearson r of two `(length, dims)` sequences, and its offset in frames.

    At an offset, `moved[i]` lies on `fixed[i + offset]`, and r is taken over the interleaved
    values of the frames that overlap. A constant sequence has r = 0.
    """
    length, dims = fixed.shape
    best, best_offset = -np.inf, 0
    for offset in range(min_overlap - length, length - min_overlap + 1):
        sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
        for i in range(max(0, -offset), min(length, length - offset)):
            for d in range(dims):
                x, y = np.float64(fixed[i + offset, d]), np.float64(moved[i, d])
                sum_x += x
                sum_y += y
                sum_xx += x * x
                sum_yy += y * y
                sum_xy += x * y
        count = (length - abs(offset)) * dims
        spread = (count * sum_xx - sum_x**2) * (count * sum_yy - sum_y**2)
        r = (count * sum_xy - sum_x * sum_y) / np.sqrt(spread) if spread > 1e-9 else 0.0
        if r > best or (r == best and abs(offset) < abs(best_offset)):
            best, best_offset = r, offset
    return best, best_offset


def merge(fixed: Floats, moved: Floats, share: float, min_overlap: int) -> Floats:
    """Average `moved` into `fixed` at their best offset, giving it `share` of the weight.

    The result keeps the time axis of `fixed`, so a barcode's length never changes.
    """
    _, offset = cross_match(fixed, moved, min_overlap)
    start, end = max(0, offset), len(fixed) + min(0, offset)
    merged = fixed.copy()
    merged[start:end] += share * (moved[start - offset : end - offset] - fixed[start:end])
    return merged


def fold_in_order(tokens: Sequence[Floats], min_overlap: int) -> Floats:
    """Merge each token into the first, so that all weigh the same."""
    merged = tokens[0]
    for count, token in enumerate(tokens[1:], start=2):
        merged = merge(merged, token, 1 / count, min_overlap)
    return merged


def fold_by_similarity(tokens: Sequence[Floats], min_overlap: int) -> Floats:
    """Merge the two most alike groups of tokens until one is left."""
    groups = [(token, 1) for token in tokens]
    while len(groups) > 1:
        i, j = max(
            combinations(range(len(groups)), 2),
            key=lambda pair: cross_match(groups[pair[0]][0], groups[pair[1]][0], min_overlap)[0],
        )
        (fixed, fixed_count), (moved, moved_count) = groups[i], groups.pop(j)
        count = fixed_count + moved_count
        groups[i] = merge(fixed, moved, moved_count / count, min_overlap), count
    return groups[0][0]
