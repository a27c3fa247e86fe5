"""`CallService`: a live call as one bidirectional gRPC stream."""

import asyncio
from collections.abc import AsyncIterator

from vouchline.audio.spectrum import RATE
from vouchline.calls.formats import LinearStream
from vouchline.calls.messages import event_to_message, request_from_message
from vouchline.errors import InvalidInput, LimitExceeded, VouchlineError
from vouchline.roles import Role
from vouchline.v1 import calls_pb2 as api
from vouchline_services.gateway.session import MAX_AUDIO_MESSAGE_BYTES, Keys, Session, Signal
from vouchline_services.gateway.switchboard import Switchboard
from vouchline_services.serving import grpc_server

SERVICE = api.DESCRIPTOR.services_by_name["CallService"]
ACCESS = {"Call": grpc_server.Access(Role.SWITCH, "stream")}
MAX_KEYS_PER_MESSAGE = 100
CLOSE_SECONDS = 2  # for a client to stop sending: a write to an ended stream can lose the verdict


class CallService:
    def __init__(self, switchboard: Switchboard) -> None:
        self._switchboard = switchboard

    async def Call(
        self, requests: AsyncIterator[api.CallRequest], call: grpc_server.Call
    ) -> AsyncIterator[api.CallResponse]:
        first = await anext(requests, None)
        if first is None or not first.HasField("start"):
            raise InvalidInput("a call begins with `start`")
        start, switchboard = first.start, self._switchboard
        request, audio = request_from_message(start), LinearStream(start.rate or RATE)
        machine = switchboard.machine(
            request, spoken=start.spoken_prompts, switch_ends_speech=start.switch_ends_speech
        )
        session = switchboard.start(machine, request, call.actor)
        reader = asyncio.create_task(_read(requests, audio, session))
        try:
            async for event in session.events():
                yield event_to_message(event)
                del event
            await switchboard.until_confirmable(session.live.request_id)
            await asyncio.wait([reader], timeout=CLOSE_SECONDS)
        finally:
            reader.cancel()
            session.take(Signal.HANG_UP)


async def _read(
    requests: AsyncIterator[api.CallRequest], audio: LinearStream, session: Session
) -> None:
    try:
        async for request in requests:
            _pass_on(request, audio, session)
        session.take(Signal.END_OF_INPUT)
    except VouchlineError as error:
        session.take(error)
    except Exception:  # the transport's, however it names a client that went away
        session.take(Signal.HANG_UP)


def _pass_on(request: api.CallRequest, audio: LinearStream, session: Session) -> None:
    match request.WhichOneof("event"):
        case "audio" if len(pcm := request.audio) <= MAX_AUDIO_MESSAGE_BYTES:
            session.take(audio.convert(pcm))
        case "keys" if len(request.keys) <= MAX_KEYS_PER_MESSAGE:
            session.take(Keys(request.keys))
        case "audio" | "keys":
            raise LimitExceeded(
                f"a message is limited to {MAX_AUDIO_MESSAGE_BYTES} bytes of audio or "
                f"{MAX_KEYS_PER_MESSAGE} keys"
            )
        case "end_of_speech":
            session.take(audio.convert(b"", last=True))
            session.take(Signal.END_OF_SPEECH)
        case _:
            raise InvalidInput("after `start`, a message is `audio`, `keys` or `end_of_speech`")
