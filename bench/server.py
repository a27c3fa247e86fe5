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

from callers import Callers, cpu_ms_each, memory_of, meter_of, print_latency, race_the_peer
from crowd import add_copies
from peer import SPEECH

from tests.processes import gateway, run_command
from vouchline import Client, Verifier
from vouchline.batch import by_speaker
from vouchline.inputs.tables import read_table

SOAK_MINUTES = 20
SOAK_RATE = 20
ACCOUNTS = 128  # who call in turn, so that the voiceprint cache is full and never has the next


def throughput(server, callers):
    callers.flat_out(300)
    rate = race_the_peer("The server", lambda: callers.flat_out(1500))
    print_latency(callers, rate / 2, 8)
    cost = cpu_ms_each({"server": meter_of(server)}, 1000, lambda: callers.flat_out(1000))
    print(f"CPU in the server: {cost['server']:.2f} ms a call")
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
