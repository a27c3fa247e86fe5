import numpy as np
import scipy.fft
from hypothesis import given
from hypothesis import strategies as st

from vouchline.audio.fourier import fast_size, rfft


@given(st.integers(1, 60_000_000))
def test_the_fast_size_is_scipys(least):
    assert fast_size(least) == scipy.fft.next_fast_len(least, real=True)


@given(st.integers(1, 300), st.none() | st.integers(1, 400))
def test_the_transform_is_scipys(length, size):
    samples = np.random.default_rng(length).standard_normal((2, length), np.float32)
    expected = scipy.fft.rfft(samples, size)
    np.testing.assert_allclose(rfft(samples, size), expected, atol=1e-4, strict=True)
