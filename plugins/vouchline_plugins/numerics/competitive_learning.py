"""A self-organising codebook: each frame pulls its nearest codeword towards itself."""

import numpy as np

from vouchline.plugin import Floats, compiled

FIRST_GAIN = 0.3
TOLERANCE = 0.005
"""The LBG stopping rule: stop when a pass lowers the distortion by less than this share."""
MAX_PASSES = 30


def competitive_codebook(frames: Floats, size: int) -> Floats:
    """`(frames, dims)` to `(size, dims)`, with a gain that falls on each pass.

    Frames come in a seeded random order, and the first `size` of them start the codebook. In
    spoken order, it would start within one sound and end biased towards another.
    """
    frames = np.random.default_rng(0).permutation(frames)
    codebook = np.resize(frames, (size, frames.shape[1]))
    previous = np.inf
    for done in range(MAX_PASSES):
        distortion = _present(frames, codebook, FIRST_GAIN / (1 + done))
        if previous - distortion <= TOLERANCE * distortion:
            break
        previous = distortion
    return codebook


@compiled(fastmath={"reassoc", "contract"})
def _present(frames: Floats, codebook: Floats, gain: float) -> float:
    """Move each frame's winner in place, and return the mean squared distance to the winners."""
    total = 0.0
    for frame in frames:
        winner, least = 0, np.inf
        for index in range(len(codebook)):
            distance = np.float32(0)
            for d in range(len(frame)):
                distance += (frame[d] - codebook[index, d]) ** 2
            if distance < least:
                winner, least = index, float(distance)
        for d in range(len(frame)):
            codebook[winner, d] += gain * (frame[d] - codebook[winner, d])
        total += least
    return total / len(frames)
