"""One embedded server, with tokens and audit on: its throughput, or its memory over a soak.

usage: python bench/server.py [--soak]
"""

import os
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).resolve().parents[1]))

import tempfile
from contextlib import ExitStack
from itertools import cycle

import numpy as np
from callers import Callers, cpu_ms_each, memory_of, meter_of
from crowd import add_copies
from peer import SPEECH, peer_cpu_seconds

from tests.processes import gateway, run_command
from vouchline import Client, Verifier
from vouchline.batch import by_speaker
from vouchline.inputs.tables import read_table

ROUNDS = 9
SOAK_MINUTES = 20
SOAK_RATE = 20
ACCOUNTS = 128  # who call in turn, so that the voiceprint cache is full and never has the next


def throughput(server, callers):
    cores = len(os.sched_getaffinity(0))
    callers.flat_out(300)
    # Turn and turn about, so that a change in the machine's pace falls on both.
    rounds = [(cores / peer_cpu_seconds(), callers.flat_out(1500)) for _ in range(ROUNDS)]
    peer_rate, rate = np.median(rounds, axis=0)
    low, middle, high = np.percentile([ours / peers for peers, ours in rounds], [0, 50, 100])
    cost = cpu_ms_each({"server": meter_of(server)}, 1000, lambda: callers.flat_out(1000))
    median, p99 = np.percentile(callers.at_rate(rate / 2, 8), [50, 99])
    print(f"The peer on {cores} cores: at most {peer_rate:.0f} calls a second")
    print(f"The server, and its callers: {rate:.0f} calls a second")
    print(f"That is {middle:.2f} times the peer ({low:.2f} to {high:.2f})")
    print(f"CPU in the server: {cost['server']:.2f} ms a call")
    print(f"At {rate / 2:.0f} calls a second: median {median:.0f} ms, p99 {p99:.0f} ms")
    print(f"Memory: {memory_of(server)}")


def soak(server, callers, client, enrolments):
    """Each minute, a burst, steady verifications, and one speaker enrolled afresh."""
    for minute, (name, recordings) in zip(range(1, SOAK_MINUTES + 1), cycle(enrolments.items())):
        client.enroll(name, recordings, replace=True)
        callers.flat_out(100)
        callers.at_rate(SOAK_RATE, 60)
        print(f"Minute {minute}: {memory_of(server)}", flush=True)


def main(soaking):
    manifest = by_speaker(read_table(SPEECH / "calls/enroll-a.csv"))
    enrolments = {name: [(row.audio, row.text) for row in rows] for name, rows in manifest.items()}
    with ExitStack() as resources:
        store = resources.enter_context(tempfile.TemporaryDirectory())
        token = run_command("tokens", "create", "bench", "--role", "admin", store=store).stdout
        log = resources.enter_context(tempfile.TemporaryFile())
        server = resources.enter_context(gateway(store=store, log=log))
        client = resources.enter_context(Client.connect(server.addresses["gRPC"], token))
        for name, recordings in enrolments.items():
            client.enroll(name, recordings)
        with Verifier.open(store) as verifier:
            callers = Callers(client, add_copies(verifier.desk.store, enrolments, ACCOUNTS))
        if soaking:
            soak(server, callers, client, enrolments)
        else:
            throughput(server, callers)


if __name__ == "__main__":
    main("--soak" in sys.argv)
