import tracemalloc

import numpy as np

from vouchline_plugins.numerics import viterbi
from vouchline_plugins.numerics.word_models import WordModels
from vouchline_plugins.numerics.word_training import Recording, align_recordings

STATES, DIMS = 4, 12


def voice(rng, words):
    return 3 * rng.normal(size=(words * STATES + 1, DIMS)).astype(np.float32)


def say(rng, means, text, frames_a_state):
    columns = (text[:, None] * STATES + np.arange(STATES)).repeat(frames_a_state)
    return means[columns] + rng.normal(size=(len(columns), DIMS)).astype(np.float32), columns


def test_a_long_text_in_a_large_vocabulary_is_aligned_in_little_memory():
    rng = np.random.default_rng(0)
    means, text = voice(rng, 2000), rng.choice(2000, 200)
    frames, columns = say(rng, means, text, 10)
    models = WordModels(means, np.eye(DIMS, dtype=np.float32), STATES)
    models.align(frames[:40], text[:1])  # compiles
    tracemalloc.start()
    try:
        alignment = models.align(frames, text)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.mean(alignment.columns == columns) > 0.99
    assert peak < 4 * len(frames) * len(means) / 20


def test_an_enrolment_is_aligned_alike_whole_and_in_blocks(monkeypatch):
    rng = np.random.default_rng(1)
    means, recordings = voice(rng, 5), []
    for _ in range(4):
        frames, _ = say(rng, means, text := rng.permutation(5), 4)
        # Pauses fall every 17 frames: inside words, and at the edges of blocks.
        ms = (10 * np.arange(len(frames)) + 200 * (np.arange(len(frames)) // 17)).astype(np.int32)
        recordings.append(Recording(frames[None], ms, text))
    whole, margins = align_recordings(recordings, 5, STATES)
    monkeypatch.setattr(viterbi, "_BLOCK_CELLS", 0)
    in_blocks, block_margins = align_recordings(recordings, 5, STATES)
    np.testing.assert_array_equal(whole, in_blocks)
    np.testing.assert_allclose(list(margins.values()), list(block_margins.values()), atol=1e-4)
