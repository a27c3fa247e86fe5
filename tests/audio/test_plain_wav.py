import io

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.voices import spoken
from vouchline.audio.plain_wav import plain_pcm
from vouchline.audio.reading import EncodedAudio

EVERY_LEVEL = np.arange(-32768, 32768, dtype=np.int16)


def wav(samples, subtype="PCM_16", rate=8000):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, subtype, format="WAV")
    return buffer.getvalue()


def by_libsndfile(data):
    return soundfile.read(io.BytesIO(data), dtype="int16")[0].tobytes()


@pytest.mark.parametrize("subtype", ["PCM_16", "ULAW", "ALAW"])
def test_the_short_cut_gives_libsndfiles_samples(subtype):
    data = wav(EVERY_LEVEL, subtype)
    assert plain_pcm(EncodedAudio(data)) == by_libsndfile(data)


def test_chunks_before_the_data_are_passed_over():
    path, _ = spoken("cori")
    assert plain_pcm(path) == by_libsndfile(path.read_bytes())


@pytest.mark.parametrize(
    "data",
    [
        wav(EVERY_LEVEL, rate=16000),
        wav(EVERY_LEVEL, "PCM_24"),
        wav(EVERY_LEVEL.reshape(-1, 2)),
        wav(EVERY_LEVEL)[:-2],
        wav(EVERY_LEVEL[:0]),
        wav(np.zeros(600 * 8000 + 1, "<i2"), "ULAW"),
    ],
    ids=["wideband", "24-bit", "stereo", "cut off", "empty", "too long"],
)
def test_anything_unusual_is_left_to_the_full_reader(data):
    assert plain_pcm(EncodedAudio(data)) is None


@given(st.dictionaries(st.integers(0, 60), st.integers(0, 255), max_size=3), st.integers(0, 260))
def test_a_corrupt_header_gives_whole_samples_or_nothing(changes, length):
    data = bytearray(wav(EVERY_LEVEL[:100]))
    for offset, value in changes.items():
        data[offset] = value
    pcm = plain_pcm(EncodedAudio(bytes(data[:length])))
    assert pcm is None or (pcm and len(pcm) % 2 == 0)
