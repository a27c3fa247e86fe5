import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vouchline.audio.g711 import from_ulaw, to_ulaw
from vouchline.calls.formats import LinearStream
from vouchline.errors import InvalidInput


def sine(hz, rate, seconds=0.25):
    return (9000 * np.sin(2 * np.pi * hz * np.arange(int(rate * seconds)) / rate)).astype("<i2")


@given(st.sampled_from([8000, 16000, 44100]), st.integers(1, 3000))
def test_the_callers_channel_comes_out_at_8_khz_whatever_the_chunk_size(rate, size):
    data = np.stack([sine(1500, rate), sine(400, rate)], axis=1).tobytes()
    stream = LinearStream(rate, channels=2, channel=2)
    pieces = [stream.convert(data[at : at + size]) for at in range(0, len(data), size)]
    pcm = b"".join(pieces) + stream.convert(b"", last=True)
    assert pcm == LinearStream(rate, 2, 2).convert(data, last=True)
    assert np.abs(np.frombuffer(pcm, "<i2") - sine(400, 8000))[100:-100].max() < 30


@pytest.mark.parametrize("form", [(4000, 1, 1), (10**9, 1, 1), (8000, 3, 1), (8000, 1, 2)])
def test_an_impossible_format_is_refused(form):
    with pytest.raises(InvalidInput):
        LinearStream(*form)


def test_mu_law_is_g711s():
    codes, levels = bytes([0xFF, 0x80, 0x00, 0xEF]), [0, 32124, -32124, 132]
    assert np.frombuffer(from_ulaw(codes), "<i2").tolist() == levels
    assert to_ulaw(np.array(levels, "<i2").tobytes()) == codes
