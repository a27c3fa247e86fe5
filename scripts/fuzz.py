"""Coverage-guided fuzzing of the project's own parsers and of the call state machine.

    pip install atheris
    python scripts/fuzz.py audio|text|documents|frames|calls [SECONDS] [FILE]...

It stops at a crash, a hang, an error that is not vouchline's own, or an unearned accept, and saves
the input in the current folder. Given files, it replays them instead.
"""

import io
import json
import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.resources import files
from inspect import isclass, isfunction
from pathlib import Path
from random import Random

import atheris
import numpy as np
import soundfile

from vouchline import Verifier
from vouchline.audio.pcm import to_pcm
from vouchline.audio.reading import EncodedAudio, read_audio
from vouchline.batch import by_speaker
from vouchline.calls.announcer import CLIPS, DIGITS, Announcer
from vouchline.calls.events import Outcome, Prompt, Verdict
from vouchline.calls.machine import Call
from vouchline.calls.request import CallRequest
from vouchline.calls.work import Conclude, Derive, Judge, Open, Work
from vouchline.errors import InvalidInput, RefusedUtterance, Unavailable, VouchlineError
from vouchline.inputs.cells import escape_cell, unescape_cell
from vouchline.inputs.speaker_ids import check_speaker_id
from vouchline.inputs.tables import read_table
from vouchline.inputs.text import parse_text
from vouchline.results import Decision, Result
from vouchline.settings import load_settings
from vouchline.store.archive import read_archive, write_archive
from vouchline.store.sealing import KeyFile
from vouchline.systems.library import installed_recipes, read_recipe
from vouchline.v1.verifier_pb2 import EnrollRequest, Utterance
from vouchline_services.gateway.audiosocket import Decoder
from vouchline_services.gateway.audiosocket_frames import FrameReader, frame
from vouchline_services.gateway.session import Input
from vouchline_services.gateway.web.dialects import dialect_for
from vouchline_services.gateway.web.twilio import Twilio
from vouchline_services.serving.messages import check_field_count, parse_request

# The modules whose coverage guides the search.
PARSERS = [
    *(f"vouchline.audio.{name}" for name in ("channels", "containers", "plain_wav", "reading")),
    *(f"vouchline.inputs.{name}" for name in ("cells", "documents", "speaker_ids", "tables")),
    *(f"vouchline.inputs.{name}" for name in ("text", "utterances")),
    *(f"vouchline.calls.{name}" for name in ("dialogues", "formats", "keypad", "listener")),
    *(f"vouchline.calls.{name}" for name in ("machine", "request", "tape")),
    *("vouchline.settings", "vouchline.store.archive", "vouchline.store.sealing"),
    *("vouchline.systems.library", "vouchline.systems.recipe", "tomllib._parser"),
    *(f"vouchline_services.gateway.{name}" for name in ("audiosocket", "audiosocket_frames")),
    *(f"vouchline_services.gateway.web.{name}" for name in ("dialects", "twilio")),
    "vouchline_services.serving.messages",
]
DEMO = Path(str(files("vouchline_services") / "demo"))
HANG_SECONDS = 60

Check = Callable[[bytes], None]
Target = tuple[Check, list[bytes]]
"""What to run on each input, and the inputs to start from."""


def one_of(*targets: Target) -> Target:
    """The first byte chooses."""

    def check(data: bytes) -> None:
        if data:
            targets[data[0] % len(targets)][0](data[1:])

    return check, [bytes([n]) + seed for n, (_, seeds) in enumerate(targets) for seed in seeds]


def audio(folder: Path) -> Target:
    """Whatever decodes is scored as a claim to be somebody else, saying other digits."""
    verifier = Verifier.open(folder / "store", verify_timeout_seconds=HANG_SECONDS)
    rows = by_speaker(read_table(DEMO / "enroll.csv"))["cori"]
    verifier.enroll("cori", [(row.audio, row.text) for row in rows])
    word = read_audio(DEMO / "john-test1.wav")[:5000]

    def encoded(samples: np.ndarray, rate: int, kind: str, subtype: str) -> bytes:
        file = io.BytesIO()
        soundfile.write(file, samples, rate, subtype, format=kind)
        return file.getvalue()

    def named(name: str, seeds: list[bytes]) -> Target:
        def check(data: bytes) -> None:
            with suppress(InvalidInput):
                [result] = verifier.compare(["cori"], EncodedAudio(data, name), "8 2 6 3 5")
                assert not result
                assert result.score is None or np.isfinite(result.score)

        return check, seeds

    forms = [("WAV", subtype) for subtype in ("PCM_16", "ULAW", "ALAW", "FLOAT", "GSM610")]
    forms += [("FLAC", "PCM_16"), ("NIST", "ULAW"), ("AU", "ULAW"), ("AIFF", "PCM_16")]
    forms += [("OGG", "OPUS"), ("OGG", "VORBIS"), ("MP3", "MPEG_LAYER_III")]
    seeds = [encoded(samples, 8000, *form) for form in forms for samples in (word, word[:200])]
    seeds.append(encoded(np.column_stack([word, word / 2])[:900], 44100, "WAV", "PCM_24"))
    headerless = [named(f"a.{kind}", [seeds[2][:2000]]) for kind in ("ulaw", "sln16", "gsm", "raw")]
    return one_of(named("a.wav", seeds), *headerless)


def text(folder: Path) -> Target:
    def words(data: bytes) -> None:
        given = data.decode(errors="surrogateescape")
        assert unescape_cell(escape_cell(given)) == given
        with suppress(InvalidInput):
            check_speaker_id(given).encode()
        try:
            parsed = parse_text(given)
        except InvalidInput:
            return
        with suppress(InvalidInput):  # the spaces can take it over the limit
            assert parse_text(" ".join(parsed)) == parsed

    def table(data: bytes) -> None:
        (folder / "table.csv").write_bytes(data)
        with suppress(InvalidInput):
            for row in read_table(folder / "table.csv"):
                assert isinstance(row.speaker + row.text, str)
                with suppress(InvalidInput):
                    assert row.audio

    texts = ["4 0 7 1 9", "Open, sesame!", "٤٠٧ 四〇七", "'=1+2", "4.07E+09", "l'été ﬁve ①"]
    tables = [(DEMO / "test.csv").read_bytes(), b'title\n"Speaker";audio;;x\n"a;""b";c\\d.wav\r\n']
    return one_of((words, [each.encode() for each in texts]), (table, tables))


def documents(folder: Path) -> Target:
    """Recipes, settings, key files and backups."""

    def in_file(read: Callable[[Path], object], seeds: list[bytes]) -> Target:
        def check(data: bytes) -> None:
            (folder / "file.toml").write_bytes(data)
            with suppress(VouchlineError):
                read(folder / "file.toml")

        return check, seeds

    keys, file = KeyFile(folder / "key"), io.BytesIO()
    keys.create()
    records = [{"table": [{"id": "a", "sealed": bytes(n)}]} for n in range(3)]
    write_archive(file, keys.newest(), records)

    def backup(data: bytes) -> None:
        with suppress(VouchlineError):
            assert list(read_archive(io.BytesIO(data), keys)) == records
            assert data == file.getvalue()

    recipes = [path.read_bytes() for path in installed_recipes().values()]
    settings = b'store = "a"\nfalse_accept_rate = 0.01\ntls_key = "b"\nlockout_attempts = 5\n'
    return one_of(
        in_file(lambda path: read_recipe(str(path)), recipes),
        in_file(load_settings, [settings]),
        in_file(lambda path: KeyFile(path).newest(), [keys.path.read_bytes() * 2]),
        (backup, [file.getvalue()]),
    )


def frames(_: Path) -> Target:
    """AudioSocket, each WebSocket dialect, and gRPC's messages."""

    def audiosocket(data: bytes) -> None:
        whole, reader, decoder = FrameReader().feed(data), FrameReader(), Decoder()
        step = 1 + len(data) % 97
        pieces = (data[at : at + step] for at in range(0, len(data), step))
        assert [each for piece in pieces for each in reader.feed(piece)] == whole
        for kind, payload in whole:
            assert isinstance(decoder.decode(kind, payload), Input | None)

    def websocket(data: bytes) -> None:
        """A query, and then a message to a line. One that starts with a zero byte is binary."""
        query, *lines = data.split(b"\n")
        pairs = (pair.partition("=")[::2] for pair in query.decode("latin-1").split("&"))
        with suppress(InvalidInput):
            dialect = dialect_for(dict(pairs)) if query else Twilio()
            for line in lines:
                message = line[1:] if line.startswith(b"\0") else line.decode(errors="replace")
                happening = dialect.read(message)
                assert isinstance(happening, Input | None)
                if isinstance(happening, bytes):
                    dialect.decode(happening)
                for reply in dialect.write(Prompt("say", pcm=bytes(2))):
                    assert isinstance(reply, bytes) or reply.encode()

    def grpc_message(data: bytes) -> None:
        with suppress(InvalidInput):
            parse_request(EnrollRequest, data)
            check_field_count(data)
        with suppress(InvalidInput):
            parse_request(EnrollRequest, data * (70_000 // max(len(data), 1) + 1))

    twilio = [
        {"event": "start", "start": {"streamSid": "a", "mediaFormat": {"sampleRate": 8000}}},
        {"event": "media", "media": {"track": "inbound", "payload": "//79/A=="}},
        {"event": "dtmf", "dtmf": {"digit": "1"}},
        {"event": "stop"},
    ]
    conversations = [
        "\n".join(["", *map(json.dumps, twilio)]),
        'dialect=asterisk\nMEDIA_START format:slin\n{"event":"DTMF_END","digit":"1"}\n\0abc',
        'dialect=jambonz&rate=16000&channels=2&channel=2\n\0abcdefg\n{"event":"dtmf","dtmf":"1"}',
        'dialect=events\n\0abc\n{"event":"end_of_speech"}',
    ]
    stream = b"".join(frame(kind, b"1" * 16) for kind in (0x10, 0x12, 0x03, 0x01, 0xFF, 0x00))
    request = EnrollRequest(speaker="a", utterances=[Utterance(text="1 2")], replace=True)
    return one_of(
        (audiosocket, [stream]),
        (websocket, [each.encode() for each in conversations]),
        (grpc_message, [request.SerializeToString()]),
    )


def calls(_: Path) -> Target:
    """Each byte is one thing that happens to a call: in the low four bits what, and above, how."""
    speech = to_pcm(read_audio(DEMO / "john-test1.wav"))
    sounds = [speech, speech[:3001], bytes(16000), bytes(130_000), Random(0).randbytes(4000), b"1"]
    announcer = Announcer(dict.fromkeys(CLIPS, speech[4000:4800]))
    requests = [
        CallRequest(speaker, action, mode, "open sesame" if mode == "password" else "")
        for speaker, action in (("a", "verify"), (None, "verify"), ("a", "enroll"))
        for mode in ("digits", "password", "free")
    ]
    results = [
        Result("", Decision.ACCEPT, "match", 9, 3),
        Result("", Decision.UNSURE, "inconclusive", 1, 3),
        Result("", Decision.REJECT, "wrong_text", 9, 3),
        Result("", Decision.REJECT, "mismatch", -9, 3),
        Result("", Decision.UNSURE, "not_enough_speech"),
    ]

    def check(data: bytes) -> None:
        kind, options, *happenings = data[:80].ljust(2)
        spoken = announcer if options & 1 else None
        request = requests[kind % len(requests)]
        call = Call(request, spoken, switch_ends_speech=bool(options & 2), rng=Random(0))
        pending: list[Work] = []
        verdicts: list[Verdict] = []
        earned = broken_off = False

        def note(outputs: list[object]) -> None:
            for output in outputs:
                assert not verdicts, "something follows the verdict"
                if isinstance(output, Conclude) and _is_success(output.verdict):
                    assert earned
                    assert not broken_off
                pending.extend([output] if isinstance(output, Work) else [])
                verdicts.extend([output] if isinstance(output, Verdict) else [])
            assert len(pending) <= 1

        def finish(work: Work, how: int) -> list[object]:
            nonlocal earned
            result = results[how % len(results)]
            if how == 15 or (how == 14 and isinstance(work, Derive)):
                earned = False
                return list(call.fail(Unavailable("") if how == 15 else RefusedUtterance("", 1)))
            if isinstance(work, Conclude):
                return list(call.answer(work.verdict))
            earned = isinstance(work, Derive) or (isinstance(work, Judge) and bool(result))
            return list(call.answer({Open: DIGITS, Judge: result}.get(type(work))))

        note(call.start())
        for how, what in (divmod(byte, 16) for byte in [*happenings, 15, 6, 6, 6]):
            broken_off |= what >= 14
            if what < 6:
                note(call.hear(sounds[what][: None if how < 8 else how * 101]))
            elif what < 10 and pending:
                note(finish(pending.pop(), how))
            elif what == 10:
                note(call.press("0123456789*#ABCx"[how]))
            elif what in (11, 12):
                note(call.end_speech())
            elif what >= 13:
                endings = (call.end_input, lambda: call.abort(InvalidInput("")), call.hang_up)
                note(endings[what - 13]())
        [verdict] = verdicts
        assert earned or not _is_success(verdict)

    turns = [bytes([0x1A, 0xBA, 6, 0, 11, 0x16, 0, 2, 6, 6]), bytes([6, *[0, 11] * 9, 6, 6])]
    starts = [bytes([kind, kind % 4]) for kind in range(len(requests))]
    return check, [start + turn for start in starts for turn in turns]


def _is_success(verdict: Verdict) -> bool:
    return verdict.outcome in (Outcome.ACCEPT, Outcome.ENROLLED)


def instrument(module: str) -> None:
    """Function by function, as atheris's import hook would take in numba's too, and break them."""
    members = vars(import_module(module)).values()
    classes = [each for each in members if isclass(each) and each.__module__ == module]
    for each in [*members, *(member for kind in classes for member in vars(kind).values())]:
        if isfunction(each) and each.__module__ == module:
            atheris.instrument_func(each)


def main(name: str, seconds: str = "600", *replays: str) -> None:
    targets = {each.__name__: each for each in (audio, text, documents, frames, calls)}
    with tempfile.TemporaryDirectory() as scratch:
        # libFuzzer ends its process without unwinding, so the parent is left to tidy up.
        if child := os.fork():
            _, status, usage = os.wait4(child, 0)
            print(f"{name}: {usage.ru_utime + usage.ru_stime:.0f} s of CPU", file=sys.stderr)
            sys.exit(os.waitstatus_to_exitcode(status))
        for module in PARSERS:
            instrument(module)
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        check, seeds = targets[name](Path(scratch))
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
            check(seed)
        options = [f"-max_total_time={seconds}", f"-timeout={HANG_SECONDS}", "-rss_limit_mb=2048"]
        atheris.Setup([sys.argv[0], *options, *(replays or [str(corpus)])], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
