"""What one verification with a system costs, against the peer in the same run.

usage: python bench/verify.py [SYSTEM]
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import numpy as np
from peer import SPEECH, peer_cpu_seconds, tests_of

from vouchline import Verifier
from vouchline.batch import by_speaker
from vouchline.inputs.tables import read_table

ROUNDS = 7


def enrol(verifier):
    """Every client of `calls`. Returns the seconds that each took."""
    seconds = []
    for fold in "ab":
        for name, rows in by_speaker(read_table(SPEECH / f"calls/enroll-{fold}.csv")).items():
            started = time.perf_counter()
            verifier.enroll(name, [(row.audio, row.text) for row in rows])
            seconds.append(time.perf_counter() - started)
    return seconds


def cpu_per_verification(verifier, trials):
    """From the WAV file to the audited decision, the store included."""
    started = time.process_time()
    for trial in trials:
        verifier.verify(*trial)
    return (time.process_time() - started) / len(trials)


def seconds_per_command(store, speaker, audio, text):
    command = [sys.executable, "-m", "vouchline_services.cli", "--store", store]
    started = time.perf_counter()
    done = subprocess.run([*command, "verify", speaker, audio, "--text", text], capture_output=True)
    assert done.returncode != 2, done.stderr
    return time.perf_counter() - started


def main(system="default"):
    tests = tests_of("calls")[::5]
    with ExitStack() as resources:
        store = resources.enter_context(tempfile.TemporaryDirectory())
        verifier = resources.enter_context(Verifier.open(store, system=system))
        enrolments = enrol(verifier)
        speakers = list(verifier.desk.store.speakers.each())
        sizes = [verifier.desk.store.voiceprints.load(each.ref).ByteSize() for each in speakers]
        trials = [
            (speakers[n % len(speakers)].name, test["audio"], test["text"])
            for n, test in enumerate(tests)
        ]
        cpu_per_verification(verifier, trials)
        cold = resources.enter_context(Verifier.open(store, memory_cache_mb=0.001))
        cpu_per_verification(cold, trials)
        # Turn and turn about, so that a change in the machine's pace falls on both.
        rounds = [
            (*(cpu_per_verification(each, trials) for each in (verifier, cold)), peer_cpu_seconds())
            for _ in range(ROUNDS)
        ]
        commands = [seconds_per_command(store, *trial) for trial in trials[:ROUNDS]]
    *ours, peers = np.array(rounds).T
    print(f"The peer's CPU        {np.median(peers) * 1000:.1f} ms")
    for label, own in zip(("Voiceprint in memory", "Read from the store"), ours, strict=True):
        low, middle, high = np.percentile(peers / own, [0, 50, 100])
        ratio = f"1/{middle:.2f} of the peer's ({low:.2f} to {high:.2f})"
        print(f"{label:22}{np.median(own) * 1000:.2f} ms, {ratio}")
    print(f"Enrolment             {statistics.median(enrolments):.2f} s (median)")
    print(f"Voiceprint            {max(sizes) / 1000:.0f} KB (largest)")
    print(f"`vouchline verify`    {statistics.median(commands):.2f} s from start to exit")


if __name__ == "__main__":
    main(*sys.argv[1:])
