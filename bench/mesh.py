"""The mesh's cost, throughput and latency with everything on this machine, against the bare peer.

usage: python bench/mesh.py [--costs]

With --costs it measures CPU time only, which holds on a busy machine too.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["VOUCHLINE_TEST_SERVERS"] = "local"  # so that their CPU time can be read

import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from callers import Callers, cpu_ms_each, meter_of
from peer import SPEECH, peer_cpu_seconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.meshes import Mesh
from tests.servers import PostgreSQL, RabbitMQ, Redis
from vouchline.batch import by_speaker
from vouchline.inputs.tables import read_table
from vouchline.mesh.seam import OverRabbitMQ
from vouchline.roles import Role

SPEAKERS = 12
SLOW_COPIES = 40


def cold_calls(mesh, callers, redis, speakers, rounds):
    """As at an exchange, where a caller's voiceprint is in no cache when they ring."""
    ids = [mesh.store.speakers.get(name).voiceprint_id for name in speakers]
    seam = OverRabbitMQ(mesh.open_verifier().desk.settings, mesh.store)
    with redis.connect() as cache:
        for _ in range(rounds):
            cache.flushall()
            seam.forget(ids)
            time.sleep(0.02)
            callers.flat_out(len(speakers))
    seam.close()


def print_costs(columns):
    print(f"\n{'CPU ms':12}" + "".join(f"{title:>14}" for title in columns))
    for name in next(iter(columns.values())):
        print(f"{name:12}" + "".join(f"{column[name]:14.2f}" for column in columns.values()))
    print(f"{'all':12}" + "".join(f"{sum(column.values()):14.2f}" for column in columns.values()))


def scale_a_slow_stage(mesh, client, recordings):
    """A system whose `preprocess` stage evaluates the background model many times over."""
    step = 'plugin = "ubm", inputs = ["cepstra"], model = "gmm-ubm.npz", components = 1024'
    lines = ['extends = "gmm-ubm"', "augment = 0", f"preprocess.m0 = {{ {step} }}"]
    lines += [
        f"preprocess.m{n} = {{ {step.replace('cepstra', f'm{n - 1}')} }}"
        for n in range(1, SLOW_COPIES)
    ]
    lines.append(f'score.gmm.inputs = ["m{SLOW_COPIES - 1}"]')
    (recipe := mesh.folder / "slow.toml").write_text("\n".join(lines))
    mesh.open_verifier().enroll("slow", recordings, system=recipe)
    callers, rates = Callers(client, ["slow"]), []
    for workers in (1, 2):
        if workers == 2:
            mesh.start_worker("preprocess")
        callers.flat_out(20)
        rates.append(callers.flat_out(200))
    print(f"A slow stage: {rates[0]:.0f} calls a second with one worker, {rates[1]:.0f} with two")


def main(costs_only):
    peer_ms, cores = 1000 * peer_cpu_seconds(), len(os.sched_getaffinity(0))
    everyone = by_speaker(read_table(SPEECH / "calls/enroll-a.csv"))
    speakers = {
        name: [(row.audio, row.text) for row in rows]
        for name, rows in itertools.islice(everyone.items(), SPEAKERS)
    }
    with (
        RabbitMQ() as rabbitmq,
        Redis() as redis,
        PostgreSQL() as postgresql,
        Mesh(rabbitmq, redis, postgresql) as mesh,
    ):
        with ThreadPoolExecutor() as threads:
            starting = threads.submit(mesh.start_gateway, lockout_attempts=10**6)
            mesh.start_workers()
        gateway = starting.result()
        meters = {"gateway": meter_of(gateway)}
        meters |= {stage: meter_of(worker) for stage, [worker] in mesh.workers.items()}
        meters |= {type(s).__name__: s.runner.cpu_seconds for s in (rabbitmq, redis, postgresql)}
        client, callers = gateway.client, Callers(gateway.client, speakers)
        enrolment = cpu_ms_each(
            meters, SPEAKERS, lambda: [client.enroll(*each) for each in speakers.items()]
        )
        callers.flat_out(100)
        count = 600
        costs = {"cached": cpu_ms_each(meters, count, lambda: callers.flat_out(count))}
        costs["uncached"] = cpu_ms_each(
            meters, 25 * SPEAKERS, lambda: cold_calls(mesh, callers, redis, speakers, 25)
        )
        switch = Callers(client, speakers)
        switch.metadata = [("authorization", mesh.store.tokens.create("pbx", Role.SWITCH))]
        costs["with lockout"] = cpu_ms_each(meters, 300, lambda: switch.flat_out(300))
        print_costs(costs | {"enrolment": enrolment})
        print(f"\nThe peer: {peer_ms:.1f} ms of CPU a call")
        if costs_only:
            return
        peer_rate, rate = cores * 1000 / peer_ms, callers.flat_out(2500)
        print(f"The peer on {cores} cores: at most {peer_rate:.0f} calls a second")
        print(f"The mesh, and its callers: {rate:.0f} calls a second, {rate / peer_rate:.2f} times")
        median, p99 = np.percentile(callers.at_rate(rate / 2, 15), [50, 99])
        print(f"At {rate / 2:.0f} calls a second: median {median:.0f} ms, p99 {p99:.0f} ms")
        scale_a_slow_stage(mesh, client, next(iter(speakers.values())))


if __name__ == "__main__":
    main("--costs" in sys.argv)
