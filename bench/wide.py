"""Times each feature through each interface that it has, on small and large inputs.

usage: python bench/wide.py [SECTION]...       audio, batches, crowds, start-up; by default all

The speech is `fsdd`, which nothing was tuned on. Each figure is wall time, the median of a few
runs. The mesh columns need RabbitMQ, Redis and PostgreSQL, as the tests do.
"""

import os
import sys
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.append(str(Path(__file__).resolve().parents[1]))

import re
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle, islice

import numpy as np
import soundfile
from crowd import add_crowd
from peer import SPEECH

from tests.meshes import Mesh
from tests.processes import environment, gateway
from tests.servers import PostgreSQL, RabbitMQ, Redis
from vouchline import Client, Verifier
from vouchline.batch import score_trials
from vouchline.inputs.tables import read_table, write_table
from vouchline.store.backup import back_up
from vouchline.verifier.tracking import track

VOICES = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")
INTERFACES = ("Python", "CLI", "gRPC", "mesh")
ENOUGH_SECONDS = 1.0
# A parent's view of its child's peak memory includes its own, so the command reports it.
MEASURED_COMMAND = """
import atexit, vouchline_services.cli
atexit.register(lambda: print(open("/proc/self/status").read()))
vouchline_services.cli.main()
"""

serial = count()


@dataclass
class Site:
    """The six voices, enrolled in an embedded store and in a mesh."""

    folder: Path
    verifier: Verifier
    apis: dict
    server: subprocess.Popen

    def command(self, *arguments):
        """Runs the CLI, and returns its peak memory in MB."""
        done = subprocess.run(
            [sys.executable, "-c", MEASURED_COMMAND, *map(str, arguments)],
            env=environment(store=self.verifier.desk.settings.store),
            capture_output=True,
            text=True,
        )
        assert done.returncode != 2, done.stderr
        return int(re.findall(r"VmHWM:\s*(\d+)", done.stdout)[-1]) * 1024 / 1e6

    def fresh(self, suffix=""):
        return self.folder / f"{next(serial)}{suffix}"

    def recording(self, voice, takes, digits=10):
        """Single digits joined into a string: its file and its text."""
        rng = np.random.default_rng(next(serial))
        spoken = [(digit, take) for take in takes for digit in rng.permutation(10)][:digits]
        files = (SPEECH / f"fsdd/{digit}_{voice}_{take}.wav" for digit, take in spoken)
        pieces = [np.pad(soundfile.read(file)[0], 600) for file in files]
        soundfile.write(path := self.fresh(".wav"), np.concatenate(pieces), 8000)
        return path, " ".join(str(digit) for digit, _ in spoken)

    def lasting(self, seconds):
        samples = soundfile.read(self.recording("george", range(10, 15), 50)[0])[0]
        soundfile.write(path := self.fresh(".wav"), np.resize(samples, seconds * 8000), 8000)
        return path

    def table(self, rows):
        columns = ("speaker", "audio", "text", "label")
        write_table(path := self.fresh(".csv"), (dict(zip(columns, r, strict=False)) for r in rows))
        return path

    def time(self, feature, size, api=None, cli=None, only=INTERFACES):
        """One row of the table. `api` takes a `Verifier` or a `Client`; `cli` gives arguments."""
        cells = dict.fromkeys(INTERFACES, "")
        for name in only:
            if name == "CLI" and cli:
                seconds, megabytes = timed(lambda: self.command(*cli()))
                cells[name] = f"{show(seconds)}, {megabytes:.0f} MB"
            elif name in self.apis and api:
                cells[name] = show(timed(partial(api, self.apis[name]))[0])
        print("|", " | ".join([feature, size, *cells.values()]), "|", flush=True)


def timed(work):
    """Repeats quick work; the median then leaves out its first, cold run."""
    seconds = []
    while sum(seconds) < ENOUGH_SECONDS or (len(seconds) < 3 and sum(seconds) < 5):
        started = time.perf_counter()
        outcome = work()
        seconds.append(time.perf_counter() - started)
    return statistics.median_low(seconds), outcome


def show(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def open_site(resources, folder):
    folder.mkdir()
    verifier = resources.enter_context(Verifier.open(folder / "store"))
    server = resources.enter_context(gateway(store=folder / "store", log=subprocess.DEVNULL))
    client = Client.connect(server.addresses["gRPC"], store=str(folder / "store"))
    apis = {"Python": verifier, "gRPC": resources.enter_context(client)}
    return Site(folder, verifier, apis, server)


def open_mesh(resources):
    """With a worker for each stage. Returns it and its gateway."""
    servers = [resources.enter_context(kind()) for kind in (RabbitMQ, Redis, PostgreSQL)]
    mesh = resources.enter_context(Mesh(*servers))
    mesh.start_workers()
    return mesh, mesh.start_gateway()


def enrol_voices(site, api, voices=VOICES):
    for voice in voices:
        api.enroll(voice, [site.recording(voice, [take]) for take in range(4)])


def time_verify(site, size, audio, text=None, only=INTERFACES):
    site.time(
        "verify",
        size,
        lambda api: api.verify("george", audio, text, free_speech=not text),
        lambda: ("verify", "george", audio, *(("--text", text) if text else ("--free-speech",))),
        only,
    )


def time_identify(site, size, audio, text, only=INTERFACES):
    arguments = ("identify", audio, "--text", text)
    site.time("identify", size, lambda api: api.identify(audio, text), lambda: arguments, only)


def time_enrol(site, strings):
    said = [site.recording("lucas", [take % 15]) for take in range(strings)]
    arguments = [argument for audio, text in said for argument in (audio, "--text", text)]
    site.time(
        "enrol",
        f"{strings * 10} digits",
        lambda api: api.enroll("lucas", said, replace=True),
        lambda: ("enroll", "lucas", "--replace", *arguments),
    )


def time_track(site, seconds):
    audio = site.lasting(seconds)
    site.time(
        "track",
        f"{seconds} s",
        lambda api: track(api.desk, "george", audio),
        lambda: ("track", "george", audio),
        ("Python", "CLI"),
    )


def time_score(site, tests, rows):
    trials = site.table(islice(cycle([(v, *test[1:]) for test in tests for v in VOICES]), rows))
    site.time(
        "score",
        f"{rows:,} trials",
        lambda api: sum(1 for _ in score_trials(api, read_table(trials))),
        lambda: ("score", trials, "--out", site.fresh(".csv")),
    )


def time_evaluate(site, manifest, tests):
    rows = [(v, audio, text, int(v == voice)) for voice, audio, text in tests for v in VOICES]
    arguments = ("evaluate", "--enroll", manifest, "--trials", site.table(rows), "--out")
    site.time("evaluate", f"{len(rows):,} trials", cli=lambda: (*arguments, site.fresh()))


def time_upkeep(site, size):
    """Of the store and the backups that the row before has made."""
    backups, key = list(site.folder.glob("*.backup")), site.folder / "store/key"
    restoring = ("restore", backups[0], "--backup-key", key, "--store")
    site.time("restore", size, cli=lambda: (*restoring, site.fresh()))
    site.time("rekey", size, cli=lambda: ["rekey"])
    for backup in backups:
        backup.unlink()


def audio(site):
    for digits in (5, 20, 50, 200):
        said = site.recording("george", [*range(10, 15)] * 4, digits)
        time_verify(site, f"{digits} digits", *said)
    for seconds in (1, 6, 60, 600):
        time_verify(site, f"{seconds} s, no text", site.lasting(seconds))
    for strings in (4, 40):
        time_enrol(site, strings)
    for seconds in (60, 600):
        time_track(site, seconds)
    time_identify(site, "6 speakers", *site.recording("george", [10], 5))


def batches(site):
    tests = [(v, *site.recording(v, [5 + n % 10], 5)) for n in range(50) for v in VOICES]
    for rows in (200, 2000):
        time_score(site, tests, rows)
    manifest = site.table((v, *site.recording(v, [take])) for v in VOICES for take in range(4))
    for size in (30, 300):
        time_evaluate(site, manifest, tests[:size])
    (other := site.fresh(".toml")).write_text('extends = "default"')
    systems = cycle([other, "default"])
    site.time(
        "rebuild",
        "6 speakers",
        lambda api: list(api.rebuild(next(systems))),
        lambda: ("rebuild", "--system", next(systems)),
        ("Python", "CLI"),
    )


def crowds(site):
    with ExitStack() as resources:
        site, only = open_site(resources, site.fresh()), ("Python", "CLI", "gRPC")
        enrol_voices(site, site.verifier, ["george"])
        test = site.recording("george", [10], 5)
        for size in (1, 100, 10_000, 100_000):
            add_crowd(site.verifier, "george", size)
            label = f"{size:,} speakers, synthetic" if size > 1 else "1 speaker"
            time_verify(site, label, *test, only)
            time_identify(site, label, *test, only)
            site.time(
                "backup",
                label,
                lambda api: back_up(api.desk.store, site.fresh(".backup"), "bench"),
                lambda: ("backup", site.fresh(".backup")),
                ("Python", "CLI"),
            )
            time_upkeep(site, label)


def start_up(site):
    site.time("start-up", "`--help`", cli=lambda: ["--help"])
    with ExitStack() as servers:
        store = site.verifier.desk.settings.store
        serve = lambda _: servers.enter_context(gateway(store=store, log=subprocess.DEVNULL))  # noqa: E731
        site.time("start-up", "`serve`", serve, only=["gRPC"])


SECTIONS = {"audio": audio, "batches": batches, "crowds": crowds, "start-up": start_up}


def main(*sections):
    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        site = open_site(resources, folder / "site")
        enrol_voices(site, site.verifier)
        if {"audio", "batches"} & set(sections or SECTIONS):
            site.apis["mesh"] = open_mesh(resources)[1].client
            enrol_voices(site, site.apis["mesh"])
        print("| Feature | Input |", " | ".join(INTERFACES), "|")
        print("|---" * (2 + len(INTERFACES)) + "|")
        for name in sections or SECTIONS:
            SECTIONS[name](site)


if __name__ == "__main__":
    main(*sys.argv[1:])
