"""The mesh's cost, throughput and latency with everything on this machine, against the bare peer.

usage: python bench/mesh.py [--costs]

With --costs it measures CPU time only, which holds on a busy machine too.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["VOUCHLINE_TEST_SERVERS"] = "local"  # so that their CPU time can be read

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from callers import Callers, cpu_ms_each, memory_of, meter_of, print_latency, race_the_peer
from crowd import add_copies
from peer import SPEECH, peer_cpu_seconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.meshes import Mesh
from tests.servers import PostgreSQL, RabbitMQ, Redis
from vouchline.batch import by_speaker
from vouchline.inputs.tables import read_table
from vouchline.roles import Role

SPEAKERS = 12
ACCOUNTS = 1000  # as at an exchange, where a caller's voiceprint is in no cache when they ring
SLOW_COPIES = 40


def forget_all(redis):
    """The workers' own caches are too small for the accounts, so this leaves none cached."""
    with redis.connect() as cache:
        cache.flushall()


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
        processes = {"gateway": gateway} | {stage: each for stage, [each] in mesh.workers.items()}
        meters = {name: meter_of(each) for name, each in processes.items()}
        meters |= {type(s).__name__: s.runner.cpu_seconds for s in (rabbitmq, redis, postgresql)}
        client, callers = gateway.client, Callers(gateway.client, speakers)
        enrolment = cpu_ms_each(
            meters, SPEAKERS, lambda: [client.enroll(*each) for each in speakers.items()]
        )
        accounts = add_copies(mesh.store, speakers, ACCOUNTS)
        strangers, switch = Callers(client, accounts), Callers(client, accounts)
        switch.metadata = [("authorization", mesh.store.tokens.create("pbx", Role.SWITCH))]

        def cold(these):
            forget_all(redis)
            return these.flat_out(ACCOUNTS)

        cold(strangers)
        loads = {
            "cached": lambda: callers.flat_out(ACCOUNTS),
            "uncached": lambda: cold(strangers),
            "with lockout": lambda: cold(switch),
        }
        costs = {name: cpu_ms_each(meters, ACCOUNTS, load) for name, load in loads.items()}
        print_costs(costs | {"enrolment": enrolment})
        print(f"\nThe peer: {1000 * peer_cpu_seconds():.1f} ms of CPU a call")
        if costs_only:
            return
        for name, these in (("cached", callers), ("uncached", strangers)):
            rate = race_the_peer(f"Voiceprints {name}", loads[name])
            forget_all(redis)
            print_latency(these, rate / 2, ACCOUNTS / (rate / 2))
        print(*(f"{name}: {memory_of(each)}" for name, each in processes.items()), sep="\n")
        scale_a_slow_stage(mesh, client, next(iter(speakers.values())))


if __name__ == "__main__":
    main("--costs" in sys.argv)
