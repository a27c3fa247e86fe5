"""Each serving process's peak memory during one request as long as the limits allow.

usage: python bench/memory.py [embedded] [mesh]       by default both
"""

import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import soundfile
import wide
from callers import megabytes
from peer import SPEECH

from vouchline_services.serving.memory import TRIM_SECONDS


def unbroken_talk(site):
    """Ten minutes of read speech, which has fewer pauses than digits and so more frames."""
    said = [soundfile.read(file)[0] for file in sorted(SPEECH.glob("talk/audio/f121-same*"))]
    soundfile.write(path := site.fresh(".wav"), np.resize(np.concatenate(said), 600 * 8000), 8000)
    return path


def requests(site):
    talk = unbroken_talk(site)
    strings = [site.recording("lucas", [take % 15]) for take in range(74)]
    takes = [take % 15 for take in range(20)]
    recital, longest_text = (site.recording("lucas", takes, digits) for digits in (160, 200))
    # Each digit's text is a different word, as in a read passage.
    words = ["".join(letters) for letters in product("abcdefghij", repeat=3)]
    passages = [
        (site.recording("lucas", takes[n:], 160)[0], " ".join(words[160 * n :][:160]))
        for n in range(4)
    ]

    def enrolling(recordings):
        return lambda api: api.enroll("caller", recordings, replace=True)

    return {
        "Verifying 10 minutes": lambda api: api.verify("george", talk, free_speech=True),
        "Verifying 200 digits": lambda api: api.verify("lucas", *longest_text),
        "Enrolling 400 digits, 5 minutes": enrolling(strings[:40]),
        "Enrolling 740 digits, 10 minutes": enrolling(strings),
        "Enrolling one recording of 160 digits, 2 minutes": enrolling([recital]),
        "Enrolling one recording of 10 minutes": enrolling([talk]),
        "Enrolling 640 different words, 9 minutes": enrolling(passages),
        "Verifying 160 of those words": lambda api: api.verify("caller", *passages[0]),
    }


def peaks(processes, work):
    """In MB, counted from when the last request's memory has been handed back."""
    time.sleep(TRIM_SECONDS)
    for process in processes.values():
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    work()
    return " | ".join(f"{megabytes(process, 'VmHWM'):.0f}" for process in processes.values())


def main(*kinds):
    for kind in kinds or ("embedded", "mesh"):
        with ExitStack() as resources:
            folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
            site = wide.open_site(resources, folder / "site")
            api, processes = site.apis["gRPC"], {"embedded": site.server}
            if kind == "mesh":
                mesh, gateway = wide.open_mesh(resources)
                workers = {stage: worker for stage, [worker] in mesh.workers.items()}
                api, processes = gateway.client, {"gateway": gateway, **workers}
            wide.enrol_voices(site, api, ["george", "lucas"])
            print("| Request |", " | ".join(processes), "|")
            print("| None |", peaks(processes, lambda: None), "|")
            for name, request in requests(site).items():
                print(f"| {name} | {peaks(processes, partial(request, api))} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
