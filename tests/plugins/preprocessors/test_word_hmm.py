"""Real digits are joined into strings here, so where each word lies is known."""

import numpy as np
import pytest

from vouchline.audio.power import power_spectrum
from vouchline.audio.reading import read_audio
from vouchline.audio.speech import detect_speech
from vouchline.plugin import Enrolment, Example, RefusedUtterance, Speech, Unscorable
from vouchline_plugins.features.mfcc import Mfcc, MfccSettings
from vouchline_plugins.preprocessors.word_hmm import WordHmm, WordHmmSettings

HMM = WordHmm(WordHmmSettings(), {})
ORDERS = ["3810629574", "7045931826", "9263074158", "5187402963"]
PASSING = -1.1


@pytest.fixture(scope="module")
def say(speech):
    def say(digits, take, text=None, gap_ms=0):
        """An example, and the times at which its words meet."""
        words = [read_audio(speech / "fsdd" / f"{digit}_jackson_{take}.wav") for digit in digits]
        words = [np.pad(word, 4 * gap_ms) for word in words]
        samples = np.concatenate(words)
        power = power_spectrum(samples)
        heard = Speech(samples, power, detect_speech(power).active)
        frames = Mfcc(MfccSettings(cepstra=13), {}).extract(heard)
        edges_ms = np.cumsum([0, *map(len, words)]) / 8
        return Example((frames,), tuple(text or digits), source=take), edges_ms

    return say


@pytest.fixture(scope="module")
def part(say):
    return HMM.enroll(Enrolment([say(order, take)[0] for take, order in enumerate(ORDERS)]))


def assert_bounds_hold_the_words(bounds_ms, edges_ms):
    assert np.all(bounds_ms[:, 0] > edges_ms[:-1] - 120)
    assert np.all(bounds_ms[:, 1] < edges_ms[1:] + 120)
    assert np.all(np.diff(bounds_ms) > 200)


def test_words_are_found_in_an_order_never_enrolled(say, part):
    example, edges_ms = say("40719", 9)
    assert_bounds_hold_the_words(HMM.apply(example, part)["bounds_ms"], edges_ms)


@pytest.mark.parametrize("digits", ["40719", "20872", "6"])
def test_the_spoken_text_passes(say, part, digits):
    assert HMM.apply(say(digits, 9)[0], part)["margin"] > PASSING / 2


@pytest.mark.parametrize("text", ["82635", "91704", "4", "4071982635"])
def test_another_text_fails(say, part, text):
    assert HMM.apply(say("40719", 9, text)[0], part)["margin"] < PASSING


def test_a_password_always_in_one_order_is_learnt_word_by_word(say):
    password = HMM.enroll(Enrolment([say("2580", take, gap_ms=200)[0] for take in range(3)]))
    example, edges_ms = say("2580", 9)
    assert HMM.apply(example, password)["margin"] > PASSING / 2
    assert_bounds_hold_the_words(HMM.apply(example, password)["bounds_ms"], edges_ms)
    assert HMM.apply(say("0852", 9, "2580")[0], password)["margin"] < PASSING


def test_an_enrolment_utterance_with_the_wrong_text_is_named(say):
    examples = [say(order, take)[0] for take, order in enumerate(ORDERS)]
    examples[2] = say(ORDERS[2], 2, text="0123456789")[0]
    with pytest.raises(RefusedUtterance, match="check its text") as refusal:
        HMM.enroll(Enrolment(examples))
    assert refusal.value.index == 2


def test_far_more_words_than_the_speech_could_hold_are_not_scored_or_enrolled(say, part):
    example, _ = say("4", 9, "0123456789" * 3)
    with pytest.raises(Unscorable):
        HMM.apply(example, part)
    with pytest.raises(RefusedUtterance, match="too little speech"):
        HMM.enroll(Enrolment([example]))


def test_adapting_moves_only_the_words_that_were_said(say, part):
    adapted = HMM.adapt([say("407", 9)[0]], part)
    moved = np.abs(adapted["means"] - part["means"])[:-1].reshape(10, -1).max(axis=1) > 0
    assert np.flatnonzero(moved).tolist() == [0, 4, 7]
