"""The sequential decision against one fixed look, simulated on the shared sets.

    python bench/sequential.py [--system NAME] [SET...]      # the figures in docs/live-calls.md

Each trial of a set becomes a call. It runs the real dialogue and the real looks: the trial's
recording is the first answer, and the same person's next recordings from the same phone are the
later ones. People with fewer than three are left out of both sides.
"""

import argparse
from collections import defaultdict
from functools import cache
from random import Random

import numpy as np
from peer import SPEECH
from threadpoolctl import threadpool_limits

from vouchline.audio.pcm import from_pcm
from vouchline.audio.power import power_spectrum
from vouchline.audio.speech import detect_speech
from vouchline.calls.announcer import DIGITS
from vouchline.calls.dialogues import Listen, converse
from vouchline.calls.listener import Answer
from vouchline.calls.request import CallRequest
from vouchline.calls.work import Judge, Open
from vouchline.evaluation.datasets import from_folder
from vouchline.evaluation.temporary import temporary_verifier
from vouchline.inputs.utterances import read_utterance
from vouchline.settings import load_settings
from vouchline.verifier.looks import take_look

FEWEST_RECORDINGS = 3
# Callers in `calls` whom no system tells apart, and who may be the same people.
LOOKALIKES = [{"f26", "f32"}, {"m72", "m74"}]


class Recorded(Random):
    """Prompts for the digits that the caller's next recording holds."""

    def sample(self, population, count):
        return self.waiting[0].words if self.waiting else DIGITS[:count]


@cache
def speech_seconds(utterance):
    return detect_speech(power_spectrum(from_pcm(utterance.pcm))).speech_seconds


def simulate(pipeline, claimed, answers):
    """The verdict, and how many of the recordings it took."""
    rng = Recorded()
    rng.waiting, mode = list(answers), "digits" if answers[0].words else "free"
    dialogue, reply = converse(CallRequest(claimed.name, mode=mode), rng), None
    while True:
        try:
            step, reply = dialogue.send(reply), None
        except StopIteration as stop:
            return stop.value, len(answers) - len(rng.waiting)
        if isinstance(step, Open):
            reply = DIGITS
        elif isinstance(step, Judge):
            reply = take_look(pipeline, claimed, step, "simulated").scored.result
        elif isinstance(step, Listen) and rng.waiting:
            said = rng.waiting.pop(0)
            reply = Answer(said.pcm, speech_seconds(said), declared=not rng.waiting)
        elif isinstance(step, Listen):
            reply = Answer(declared=True)


def run_fold(verifier, fold, system):
    """For each call: who made it, each way's accept, and the digits or seconds said."""
    pipeline = verifier.desk.pipeline
    for speaker, recordings in fold.enrolments.items():
        verifier.enroll(speaker, recordings, system=system)
    enrolled = {speaker: verifier.desk.speaker(speaker) for speaker in fold.enrolments}
    by_phone = defaultdict(list)
    for probe in fold.probes:
        by_phone[probe.speaker, probe.condition].append(probe)
    for probes in by_phone.values():
        said = [read_utterance(probe.audio, probe.text) for probe in probes]
        for first, probe in enumerate(probes if len(probes) >= FEWEST_RECORDINGS else []):
            answers, claims = said[first:] + said[:first], [enrolled[c] for c in probe.claims]
            fixed = pipeline.score(claims, pipeline.trial(answers[0]))
            for claimed, scored in zip(claims, fixed, strict=True):
                verdict, count = simulate(pipeline, claimed, answers)
                amount = sum(len(each.words) or each.seconds for each in answers[:count])
                is_true, pair = claimed.name == probe.speaker, {claimed.name, probe.speaker}
                yield is_true, pair in LOOKALIKES, bool(scored.result), bool(verdict), amount


def report(name, calls):
    is_true, is_lookalike, fixed, sequential, amount = np.array(calls).T
    true, false = is_true == 1, is_true == 0
    print(f"{name}: {true.sum()} true callers, {false.sum()} impostors")
    for way, accepted in (("one look", fixed), ("sequential", sequential)):
        missed, let_in = 1 - accepted[true].mean(), accepted[false].mean()
        line = f"  {way:<11} not accepted {missed:6.2%}   falsely accepted {let_in:6.2%}"
        if is_lookalike.any():
            line += f" ({accepted[false & (is_lookalike == 0)].mean():.2%} without lookalikes)"
        print(line)
    print(f"  digits or seconds: {amount[true].mean():.1f} true, {amount[false].mean():.1f} false")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="*", default=["calls", "arabic", "talk"])
    parser.add_argument("--system", default="default")
    arguments = parser.parse_args()
    threadpool_limits(1)
    for name in arguments.sets:
        calls = []
        for fold in from_folder(SPEECH / name).folds:
            with temporary_verifier(load_settings()) as verifier:
                calls += run_fold(verifier, fold, arguments.system)
        report(name, calls)


if __name__ == "__main__":
    main()
