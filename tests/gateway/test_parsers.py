"""The protocols' parsers: the vendors' documented messages, and anything else."""

import base64
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vouchline.calls.events import Prompt
from vouchline.errors import InvalidInput
from vouchline_services.gateway import audiosocket_frames as frames
from vouchline_services.gateway.audiosocket import Decoder
from vouchline_services.gateway.session import Input, Keys, Signal
from vouchline_services.gateway.web.dialects import dialect_for
from vouchline_services.gateway.web.twilio import Twilio, signature

DIALECTS = ["events", "jambonz", "audio_fork", "audio_stream", "asterisk"]
VOCABULARY = """
    event dtmf digit media payload track inbound start stop streamSid mediaFormat sampleRate
    encoding format slin MEDIA_START DTMF_END end_of_speech //8= digit:5 format:slin
"""
WORDS = st.sampled_from(VOCABULARY.split())
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)
MESSAGES = st.one_of(st.binary(), st.text(), JSON.map(json.dumps), st.lists(WORDS).map(" ".join))
FRAMES = st.lists(st.tuples(st.integers(0, 0x19) | st.just(0xFF), st.binary(max_size=700)))


def test_audiosocket_frames_are_as_asterisk_documents_them():
    stream = bytes.fromhex("03000137 1000020102 000000")
    decoded = [Decoder().decode(*frame) for frame in frames.FrameReader().feed(stream)]
    assert decoded == [Keys("7"), b"\1\2", Signal.HANG_UP]
    assert [frames.AUDIO_RATES[kind] for kind in (0x11, 0x12, 0x15)] == [12000, 16000, 44100]


@given(FRAMES, st.integers(1, 900))
def test_audiosocket_frames_survive_any_split(sent, size):
    stream, reader = b"".join(frames.frame(*frame) for frame in sent), frames.FrameReader()
    pieces = (stream[at : at + size] for at in range(0, len(stream), size))
    assert [frame for piece in pieces for frame in reader.feed(piece)] == sent


@given(FRAMES, st.binary())
def test_any_audiosocket_stream_decodes(sent, noise):
    decoder = Decoder()
    for frame in sent + frames.FrameReader().feed(noise):
        assert isinstance(decoder.decode(*frame), Input | None)


@given(st.sampled_from([*DIALECTS, "twilio"]), st.lists(MESSAGES, max_size=6))
def test_any_websocket_message_is_an_input_or_is_skipped(name, messages):
    dialect = Twilio() if name == "twilio" else dialect_for({"dialect": name, "rate": "16000"})
    for message in messages:
        assert isinstance(happening := dialect.read(message), Input | None)
        assert not isinstance(happening, bytes) or len(dialect.decode(happening)) % 2 == 0
    assert all(isinstance(each, str | bytes) for each in dialect.write(Prompt("say", pcm=b"\0\1")))


@given(
    st.dictionaries(st.sampled_from(["dialect", "rate", "channels", "channel"]), st.text("0128-.x"))
)
def test_any_query_gives_a_dialect_or_a_clear_error(query):
    with suppress(InvalidInput):
        assert isinstance(dialect_for(query).decode(bytes(12)), bytes)


@pytest.mark.parametrize(
    ("name", "message", "expected"),
    [
        ("jambonz", '{"event": "dtmf", "dtmf": "2", "duration": "1600"}', Keys("2")),
        ("jambonz", '{"callSid": "a", "sampleRate": 8000, "mixType": "mono"}', None),
        ("asterisk", "DTMF_END digit:# channel_id:1", Keys("#")),
        ("asterisk", '{"event": "DTMF_END", "digit": "5"}', Keys("5")),
        ("asterisk", "MEDIA_XON", None),
    ],
)
def test_keys_are_read_in_each_switchs_words(name, message, expected):
    assert dialect_for({"dialect": name}).read(message) == expected


def test_asterisk_with_another_codec_is_told_so():
    refusal = dialect_for({"dialect": "asterisk"}).read("MEDIA_START connection_id:x format:ulaw")
    assert "c(slin)" in str(refusal)


@pytest.mark.parametrize(
    ("name", "kind", "field"),
    [("audio_stream", "streamAudio", "audioData"), ("audio_fork", "playAudio", "audioContent")],
)
def test_freeswitch_gets_each_prompt_whole(name, kind, field):
    sent = json.loads(dialect_for({"dialect": name}).write(Prompt("say", pcm=b"abcd"))[-1])
    assert (sent["type"], sent["data"]["sampleRate"]) == (kind, 8000)
    assert base64.b64decode(sent["data"][field]) == b"abcd"


def test_only_runs_of_audio_are_joined():
    keys, wide = [(frames.DTMF, b"1"), (frames.DTMF, b"2")], (frames.AUDIO + 2, b"d")
    first, second, third = ((frames.AUDIO, payload) for payload in (b"a", b"b", b"c"))
    joined = frames.joining_audio([first, second, *keys, third, wide])
    assert list(joined) == [(frames.AUDIO, b"ab"), *keys, third, wide]


def test_twilios_outbound_track_is_not_the_caller():
    def media(track):
        return json.dumps({"event": "media", "media": {"track": track, "payload": "//8="}})

    assert Twilio().decode(Twilio().read(media("inbound"))) == bytes(4)
    assert Twilio().read(media("outbound")) is None


def test_the_signature_is_hmac_sha1_in_base64():
    """RFC 2202, test case 2."""
    digest = bytes.fromhex("effcdf6ae5eb2fa2d27416d5f184df9c259a7c79")
    assert signature("what do ya want for nothing?", "Jefe") == base64.b64encode(digest).decode()
