import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from tests.voices import spoken
from vouchline.audio.handsets import through_gsm
from vouchline.audio.power import power_spectrum
from vouchline.audio.reading import read_audio
from vouchline.audio.speech import detect_speech, widen

TIME = np.arange(32_000) / 8000
HISS = np.random.default_rng(0).normal(0, 0.1, len(TIME))


def detect(samples):
    return detect_speech(power_spectrum(np.asarray(samples, np.float32)))


def tones(*hz):
    return sum(np.sin(2 * np.pi * each * TIME) for each in hz) * 0.4 / len(hz)


def cadence(on, off):
    return TIME % (on + off) < on


def dtmf(on, off):
    rng, key = np.random.default_rng(1), (TIME / (on + off)).astype(int)
    rows, columns = rng.choice([697, 770, 852, 941], 99), rng.choice([1209, 1336, 1477], 99)
    return 2 * tones(rows[key], columns[key]) * cadence(on, off)


NOT_VOICES = {
    "silence": 0 * TIME,
    "a constant": 0 * TIME + 0.4,
    "hiss": HISS,
    "rumble": scipy.signal.lfilter([0.1], [1, -0.98], HISS),
    "bursts of hiss": HISS * cadence(0.3, 0.2),
    "swelling hiss": HISS * (1.1 + np.sin(2 * np.pi * 3 * TIME)),
    "hum": sum(tones(50 * harmonic) / harmonic for harmonic in range(1, 30)) / 4,
    "buzz": 0.2 * np.sign(tones(60)) * cadence(1, 1),
    "American ringing": tones(440, 480) * cadence(2, 4),
    "British ringing": tones(400, 450) * cadence(0.4, 0.2),
    "European ringing": tones(425) * cadence(1, 1),
    "Indian ringing": tones(375, 400, 425) * cadence(0.4, 0.2),
    "a busy signal": tones(480, 620) * cadence(0.25, 0.25),
    "beeps": tones(1000) * cadence(0.1, 0.1),
    "a sweep": 0.3 * scipy.signal.chirp(TIME, 300, 4, 3000),
    "quick DTMF": dtmf(0.06, 0.05),
    "slow DTMF": dtmf(0.2, 0.1),
    "unbroken DTMF": dtmf(0.1, 0),
}


@pytest.fixture(scope="module")
def voice():
    return read_audio(spoken("john")[0])


@pytest.mark.parametrize("name", NOT_VOICES)
def test_a_sound_that_is_no_voice_is_not_speech(name):
    sound = NOT_VOICES[name].astype(np.float32)
    for heard in (sound, sound + HISS[::-1] / 100, through_gsm(sound)):
        assert detect(heard).reason == "no_speech"


@pytest.mark.parametrize("samples", [0, 100, 400, 1200])
def test_a_scrap_of_a_word_is_not_enough(voice, samples):
    loudest = int(np.abs(voice).argmax())
    assert detect(voice[loudest - samples // 2 : loudest + samples // 2]).reason


@pytest.mark.parametrize("change", [lambda x: x / 31.6, lambda x: x + 0.2], ids=["quiet", "offset"])
def test_the_level_and_an_offset_change_nothing(voice, change):
    assert detect(voice).reason == ""
    np.testing.assert_array_equal(detect(change(voice)).active, detect(voice).active)


@pytest.mark.parametrize("name", ["silence", "quick DTMF", "slow DTMF", "British ringing"])
def test_the_same_speech_is_found_between_silences_or_far_louder_tones(voice, name):
    quiet = voice[: len(voice) // 80 * 80] / 10
    alone = detect(quiet).active
    active = detect(np.concatenate([NOT_VOICES[name], quiet, NOT_VOICES[name]])).active
    inside = active[400 : 400 + len(alone)]
    assert np.mean(inside == alone) > 0.96
    assert active.sum() - inside.sum() <= 4


def test_the_snr_is_near_the_one_that_was_mixed(voice):
    level = np.sqrt(np.mean(voice[np.repeat(detect(voice).active, 80).nonzero()] ** 2))
    noise = np.random.default_rng(2).normal(0, level / 10, len(voice))
    assert detect(voice + noise).snr_db == pytest.approx(20, abs=3)


@pytest.mark.parametrize("name", ["calls", "arabic", "talk"])
def test_real_speech_through_a_noisy_handset_stays_scorable(speech, name):
    for path in sorted((speech / name / "audio").glob("*-other*.wav"))[::3]:
        activity = detect(read_audio(path))
        assert (activity.reason, activity.speech_seconds > 1) == ("", True), path.name


@given(st.lists(st.booleans(), max_size=40), st.integers(0, 50))
def test_widening_marks_every_frame_near_a_marked_one(flags, reach):
    expected = [any(flags[max(0, i - reach) : i + reach + 1]) for i in range(len(flags))]
    assert widen(np.array(flags, bool), reach).tolist() == expected
