import numpy as np

from vouchline_plugins.numerics.state_statistics import StateMoments


def test_moments_by_utterance_agree_with_the_frames_joined():
    rng = np.random.default_rng(0)
    frames, states = rng.normal(5, 2, (300, 4)).astype(np.float32), rng.integers(6, size=300)
    means = rng.normal(5, 1, (7, 4)).astype(np.float32)
    pieces = zip(np.array_split(frames, 5), np.array_split(states, 5), strict=True)
    moments, residuals = StateMoments.of(pieces, 7), frames - means[states]
    assert moments.counts.tolist() == np.bincount(states, minlength=7).tolist()
    np.testing.assert_allclose(moments.variance, frames.var(axis=0), rtol=1e-4)
    np.testing.assert_allclose(moments.scatter(means), residuals.T @ residuals, atol=0.02)
