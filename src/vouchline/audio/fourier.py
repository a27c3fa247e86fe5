"""Fourier transforms in single precision, on NumPy: scipy's would cost every process 25 MB."""

from typing import cast

import numpy as np
from numpy.typing import NDArray


def rfft(samples: NDArray[np.float32], size: int | None = None) -> NDArray[np.complex64]:
    """Along the last axis. Asked for no scaling, NumPy would take a path several times slower."""
    spectrum = np.fft.rfft(samples, size, norm="forward")
    spectrum *= size or samples.shape[-1]
    return cast(NDArray[np.complex64], spectrum)


def irfft(spectrum: NDArray[np.complex64], size: int) -> NDArray[np.float32]:
    return cast(NDArray[np.float32], np.fft.irfft(spectrum, size))


def fast_size(least: int) -> int:
    """The first size from `least` on with no prime factor over 5."""
    odd = (3**threes * 5**fives for threes in range(17) for fives in range(12))
    return min(factor << (-(-least // factor) - 1).bit_length() for factor in odd)
