import numpy as np
from hypothesis import given
from hypothesis.extra import numpy as arrays

from vouchline.audio.pcm import from_pcm, to_pcm


@given(arrays.arrays("<i2", 50))
def test_sixteen_bit_samples_are_kept_exactly(samples):
    assert to_pcm(from_pcm(samples.tobytes())) == samples.tobytes()


def test_samples_over_full_scale_are_turned_down_and_not_clipped():
    back = from_pcm(to_pcm(np.array([4, -2, 1], np.float32)))
    np.testing.assert_allclose(back, [1, -0.5, 0.25], atol=1e-4)
