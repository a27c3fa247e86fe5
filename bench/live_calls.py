"""Many live calls on one embedded gateway, and how soon each verdict follows the end of speech.

    python bench/live_calls.py [--calls 300] [--protocol audiosocket] [--frames 1]

This process plays the switch, in real time, in 20 ms frames. Each line places three calls back to
back, with spoken prompts, a switch's token and a true caller from `calls`, so every check runs
and adaptations are proposed. Each line has its own enrolled speaker. The delay is measured here:
from sending the frame in which the gateway found the end of speech to hearing its "thank you".
"""

import argparse
import gc
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import uvloop
from callers import memory_of, meter_of
from crowd import add_copies
from peer import SPEECH, tests_of

from vouchline import Verifier
from vouchline.audio.cutting import word_edges
from vouchline.audio.pcm import from_pcm
from vouchline.batch import by_speaker
from vouchline.calls.request import CallRequest
from vouchline.inputs.tables import read_table
from vouchline.inputs.utterances import read_utterance
from vouchline.roles import Role
from vouchline.settings import load_settings
from vouchline_services.gateway.metronome import Metronome
from vouchline_services.simulator.caller import Caller, Habits, Report
from vouchline_services.simulator.load import run_load, summarise
from vouchline_services.simulator.switch import switch
from vouchline_services.simulator.voice import Recording, Voice

sys.path.append(str(Path(__file__).resolve().parents[1]))
from tests.processes import gateway

PEOPLE = 8
RAMP_SECONDS = 10


def enrol_people(verifier):
    """The recordings that each can answer from."""
    enrolments, people = by_speaker(read_table(SPEECH / "calls/enroll-a.csv")), defaultdict(list)
    for row in tests_of("calls"):
        if row["speaker"] in enrolments and row["condition"] == "same-phone":
            said = read_utterance(row["audio"], row["text"])
            cuts = word_edges(from_pcm(said.pcm), len(said.words))[1:-1]
            people[row["speaker"]].append(Recording(said, list(cuts)))
    fluent = [name for name, said in people.items() if len(Voice(said).vocabulary) == 10]
    for name in fluent[:PEOPLE]:
        verifier.enroll(name, [(row.audio, row.text) for row in enrolments[name]])
    return {name: people[name] for name in fluent[:PEOPLE]}


async def place_calls(arguments, address, token, voices):
    metronome = Metronome()
    async with switch(arguments.protocol, load_settings(token=token), address) as dial:
        callers = (
            Caller(
                dial(CallRequest(name)), voices[name], Habits(frames=arguments.frames), metronome
            )
            for name in list(voices) * arguments.rounds
        )
        return await run_load(callers, arguments.calls, RAMP_SECONDS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--calls", type=int, default=300, help="at once")
    parser.add_argument("--rounds", type=int, default=3, help="calls on each line")
    parser.add_argument("--frames", type=int, default=1, help="of 20 ms, to a message")
    protocols = ["audiosocket", "websocket", "twilio", "grpc"]
    parser.add_argument("--protocol", choices=protocols, default=protocols[0])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with Verifier.open(folder) as verifier:
            people = enrol_people(verifier)
            copies = add_copies(verifier.desk.store, people, arguments.calls)
            voices = {copy: Voice(people[name]) for copy, name in copies.items()}
            token = verifier.desk.store.tokens.create("pbx", Role.SWITCH)
        with gateway(store=folder, log=subprocess.DEVNULL) as process:
            address = process.addresses["gRPC" if arguments.protocol == "grpc" else "HTTP"]
            server_cpu = meter_of(process)
            gc.freeze()
            before = server_cpu(), time.process_time()
            outcomes = uvloop.run(place_calls(arguments, address, token, voices))
            cpu = server_cpu() - before[0], time.process_time() - before[1]
            memory = memory_of(process)
    for name, value in summarise(outcomes).items():
        print(f"{name}: {value}")
    seconds = sum(each.seconds for each in outcomes if isinstance(each, Report))
    print(f"CPU ms per call-second: gateway {1000 * cpu[0] / seconds:.2f}, ", end="")
    print(f"switch {1000 * cpu[1] / seconds:.2f}; the gateway's memory: {memory}")


if __name__ == "__main__":
    main()
