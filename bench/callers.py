"""Load for a server, and what the server spends on it."""

import itertools
import os
import re
import threading
import time
from pathlib import Path

import numpy as np
import psutil
from peer import peer_cpu_seconds, tests_of

from vouchline.inputs.utterances import read_utterance
from vouchline.v1 import verifier_pb2 as api
from vouchline.v1.verifier_pb2_grpc import VerifierServiceStub

IN_FLIGHT = 16
ROUNDS = 9


class Callers:
    """Sends `calls` tests to the gateway over gRPC, claiming each speaker in turn."""

    def __init__(self, client, speakers):
        self._verify, self.metadata = VerifierServiceStub(client.channel).Verify, client.metadata
        requests, tests = [], tests_of("calls")[::5]
        pairs = zip(itertools.cycle(speakers), itertools.cycle(tests))
        for speaker, test in itertools.islice(pairs, max(len(speakers), len(tests))):
            audio = api.Audio(pcm=read_utterance(test["audio"], None).pcm)
            utterance = api.Utterance(audio=audio, text=test["text"])
            requests.append(api.VerifyRequest(speaker=speaker, utterance=utterance))
        self._requests = itertools.cycle(requests)

    def send(self):
        return self._verify.future(next(self._requests), 60, self.metadata)

    def flat_out(self, count):
        """Calls a second, with a fixed number in flight."""
        room, calls, started = threading.Semaphore(IN_FLIGHT), [], time.perf_counter()
        for _ in range(count):
            room.acquire()
            calls.append(self.send())
            calls[-1].add_done_callback(lambda _: room.release())
        for call in calls:
            call.result()
        return count / (time.perf_counter() - started)

    def at_rate(self, per_second, seconds):
        """Latencies in ms of Poisson arrivals, each counted from when it was due."""
        gaps = np.random.default_rng(0).exponential(1 / per_second, round(per_second * seconds))
        latencies, calls = [], []
        for due in time.perf_counter() + np.cumsum(gaps):
            time.sleep(max(0, due - time.perf_counter()))
            calls.append(self.send())
            calls[-1].add_done_callback(
                lambda _, due=due: latencies.append(1000 * (time.perf_counter() - due))
            )
        for call in calls:
            call.result()
        return latencies


def race_the_peer(label, calls_a_second):
    """Turn and turn about, so that a change in the machine's pace falls on both. Gives our rate.

    The peer is credited with its rate on one core, times the cores.
    """
    cores = len(os.sched_getaffinity(0))
    rounds = np.array([(calls_a_second(), cores / peer_cpu_seconds()) for _ in range(ROUNDS)])
    rate, peer_rate = np.median(rounds, axis=0)
    low, middle, high = np.percentile(rounds[:, 0] / rounds[:, 1], [0, 50, 100])
    print(f"{label}: {rate:.0f} calls a second, and the peer on {cores} cores {peer_rate:.0f}")
    print(f"  {middle:.2f} times the peer ({low:.2f} to {high:.2f})")
    return rate


def print_latency(callers, per_second, seconds):
    median, p99 = np.percentile(callers.at_rate(per_second, seconds), [50, 99])
    print(f"  At {per_second:.0f} calls a second: median {median:.0f} ms, p99 {p99:.0f} ms")


def cpu_ms_each(meters, count, work):
    """Each process's CPU time for one of the `count` things that `work` does."""
    before = {name: meter() for name, meter in meters.items()}
    work()
    return {name: 1000 * (meter() - before[name]) / count for name, meter in meters.items()}


def meter_of(process):
    return lambda: sum(psutil.Process(process.pid).cpu_times()[:2])


def megabytes(process, measure):
    """One of /proc's measures of memory, in millions of bytes."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(rf"{measure}:\s*(\d+)", status)[0]) * 1024 / 1e6


def memory_of(process):
    peak, now, own = (megabytes(process, name) for name in ("VmHWM", "VmRSS", "RssAnon"))
    return f"{peak:.0f} MB at most; now {now:.0f} MB, of which {own:.0f} MB is not libraries"
