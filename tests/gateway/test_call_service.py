"""The gRPC stream, as a program would use it."""

import asyncio
import threading

import grpc
import numpy as np
import pytest
import soxr

from tests.callers import Scripted, exchange, in_event_loop, recordings, silence
from tests.voices import TEXTS, spoken
from vouchline.roles import Role
from vouchline.v1 import calls_pb2 as api
from vouchline.v1.calls_pb2_grpc import CallServiceStub
from vouchline.verifier import live

END = api.CallRequest(end_of_speech=api.EndOfSpeech())
PCM = recordings("cori")[0].utterance.pcm


def start(**fields):
    return api.CallRequest(start=api.Start(speaker="cori", switch_ends_speech=True, **fields))


def audio(pcm, size):
    return [api.CallRequest(audio=pcm[at : at + size]) for at in range(0, len(pcm), size)]


def dial(channel, token, requests=None):
    return CallServiceStub(channel).Call(requests, metadata=[("authorization", f"Bearer {token}")])


async def verdict_on(verifier, *requests):
    token = verifier.desk.store.tokens.create("operator", Role.ADMIN)
    async with exchange(verifier) as pbx, grpc.aio.insecure_channel(pbx.addresses.grpc) as channel:
        return [response async for response in dial(channel, token, iter(requests))][-1].verdict


PASSWORD = {"mode": api.MODE_PASSWORD, "text": TEXTS[1]}


@pytest.mark.parametrize("size", [333, 1 << 20])
@in_event_loop
async def test_a_recording_streamed_in_any_chunk_size_scores_as_verify_does(embedded, size):
    verdict = await verdict_on(embedded, start(**PASSWORD), *audio(PCM, size), END)
    assert verdict.outcome == api.OUTCOME_ACCEPT
    assert verdict.score == embedded.verify("cori", *spoken("cori")).score


@in_event_loop
async def test_audio_may_come_at_another_rate(embedded):
    wide = soxr.resample(np.frombuffer(PCM, "<i2"), 8000, 16000).tobytes()
    verdict = await verdict_on(embedded, start(rate=16000, **PASSWORD), *audio(wide, 999), END)
    assert verdict.outcome == api.OUTCOME_ACCEPT


@pytest.mark.parametrize(
    ("last", "reason"),
    [
        (api.CallRequest(audio=b"\0\0"), "hung_up"),
        (start(), "invalid_input"),
        (api.CallRequest(audio=bytes((1 << 20) + 2)), "limit_exceeded"),
    ],
    ids=["closed", "restarted", "oversized"],
)
@in_event_loop
async def test_a_stream_that_ends_badly_is_unsure(embedded, last, reason):
    verdict = await verdict_on(embedded, start(**PASSWORD), *audio(PCM, 9999), last)
    assert (verdict.outcome, verdict.reason) == (api.OUTCOME_UNSURE, reason)


@pytest.mark.parametrize("first", [END, start(mode=9), start(rate=5), start(text="1 2")])
@in_event_loop
async def test_a_stream_that_starts_badly_is_an_error(embedded, first):
    with pytest.raises(grpc.RpcError) as refusal:
        await verdict_on(embedded, first)
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT


@in_event_loop
async def test_a_cancelled_stream_is_audited_as_a_hang_up(embedded):
    async with exchange(embedded) as pbx, grpc.aio.insecure_channel(pbx.addresses.grpc) as channel:
        call = dial(channel, pbx.token)
        await call.write(start())
        assert len((await call.read()).prompt.words) == 5
        await call.write(api.CallRequest(audio=PCM))
        call.cancel()
    entry = list(embedded.desk.store.audit.entries("cori"))[-1]
    assert (entry["actor"], entry["outcome"], entry["reason"]) == ("pbx", "unsure", "hung_up")


@in_event_loop
async def test_a_call_can_be_confirmed_as_soon_as_its_stream_ends(embedded, monkeypatch):
    monkeypatch.setattr("vouchline.calls.machine.SystemRandom", lambda: Scripted(TEXTS[1]))
    async with exchange(embedded) as pbx, grpc.aio.insecure_channel(pbx.addresses.grpc) as channel:
        call = dial(channel, pbx.token)
        await call.write(start())
        await call.read()
        for request in (api.CallRequest(audio=PCM), END):
            await call.write(request)
        await call.done_writing()
        evidence, verdict, end = [await call.read() for _ in range(3)]
        assert end is grpc.aio.EOF
        assert await asyncio.to_thread(embedded.confirm, verdict.verdict.request_id)
    assert evidence.evidence.look == 1
    assert not evidence.evidence.HasField("score")


@pytest.mark.parametrize(("hangs_up", "outcome"), [(False, "accept"), (True, "unsure")])
@in_event_loop
async def test_an_answer_is_scored_once_during_its_pause_and_counts_only_at_its_end(
    embedded, monkeypatch, hangs_up, outcome
):
    looks, take_look, scored = [], live.take_look, threading.Event()

    def counted(*arguments):
        looks.append(take_look(*arguments))
        scored.set()
        return looks[-1]

    monkeypatch.setattr(live, "take_look", counted)
    monkeypatch.setattr("vouchline.calls.machine.SystemRandom", lambda: Scripted(TEXTS[1]))
    async with exchange(embedded) as pbx, grpc.aio.insecure_channel(pbx.addresses.grpc) as channel:
        call = dial(channel, pbx.token)
        await call.write(api.CallRequest(start=api.Start(speaker="cori")))
        await call.read()
        await call.write(api.CallRequest(audio=PCM + silence(0.2)))
        assert await asyncio.to_thread(scored.wait, 60)
        if not hangs_up:
            await call.write(api.CallRequest(audio=silence(1)))
            await call.read()
        await call.done_writing()
        await call.read()
    [look] = looks
    assert look.scored.result
    assert list(embedded.desk.store.audit.entries("cori"))[-1]["outcome"] == outcome
