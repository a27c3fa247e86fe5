"""`VerifierService`: each RPC is one method of the verifier, acting as the token's holder."""

from collections.abc import Iterator

from vouchline import Verifier
from vouchline.audio.pcm import to_pcm
from vouchline.audio.reading import EncodedAudio, read_audio
from vouchline.errors import InvalidInput
from vouchline.inputs.utterances import PcmAudio
from vouchline.roles import Role
from vouchline.systems.library import is_recipe_file
from vouchline.v1 import verifier_pb2 as api
from vouchline_services.serving.grpc_server import Access, Call

SERVICE = api.DESCRIPTOR.services_by_name["VerifierService"]
ACCESS = {
    "Verify": Access(Role.SWITCH, "quick"),
    "ConfirmCall": Access(Role.SWITCH, "quick"),
    "Enroll": Access(Role.SWITCH),
    "CreateGrant": Access(lane="quick"),
    "GetSpeaker": Access(lane="quick"),
}
EXPORT_PIECE_BYTES = 1 << 20
MAX_NAME_CHARACTERS = 200


class VerifierService:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier

    def Enroll(self, request: api.EnrollRequest, call: Call) -> api.EnrollResponse:
        if is_recipe_file(request.system):
            raise InvalidInput("a server opens no file: first run `vouchline systems add`")
        enrolled = self._as(call).enroll(
            request.speaker,
            map(_recording, request.utterances),
            system=request.system or None,
            replace=request.replace,
            consent=request.consent,
            grant=request.grant,
        )
        return api.EnrollResponse(speaker=enrolled.to_message())

    def Verify(self, request: api.VerifyRequest, call: Call) -> api.VerifyResponse:
        result = self._as(call).verify(
            request.speaker,
            *_recording(request.utterance),
            free_speech=request.free_speech,
            timeout=call.seconds_left,
        )
        return api.VerifyResponse(result=result.to_message())

    def Identify(self, request: api.IdentifyRequest, call: Call) -> api.IdentifyResponse:
        found = self._as(call).identify(
            *_recording(request.utterance),
            top=request.top or 5,
            closed_set=request.closed_set,
            exhaustive=request.exhaustive,
        )
        candidates = [candidate.to_message() for candidate in found.candidates]
        return api.IdentifyResponse(speaker=found.speaker, candidates=candidates)

    def ListSpeakers(self, _: object, call: Call) -> Iterator[api.ListSpeakersResponse]:
        for speaker in self._as(call).speakers():
            yield api.ListSpeakersResponse(speaker=speaker.to_message())

    def GetSpeaker(self, request: api.GetSpeakerRequest, call: Call) -> api.GetSpeakerResponse:
        return api.GetSpeakerResponse(speaker=self._as(call).speaker(request.speaker).to_message())

    def ExportSpeaker(
        self, request: api.ExportSpeakerRequest, call: Call
    ) -> Iterator[api.ExportSpeakerResponse]:
        archive = self._as(call).export(request.speaker)
        for start in range(0, len(archive), EXPORT_PIECE_BYTES):
            yield api.ExportSpeakerResponse(data=archive[start : start + EXPORT_PIECE_BYTES])

    def DeleteSpeaker(
        self, request: api.DeleteSpeakerRequest, call: Call
    ) -> api.DeleteSpeakerResponse:
        self._as(call).delete(request.speaker)
        return api.DeleteSpeakerResponse()

    def SetOptOut(self, request: api.SetOptOutRequest, call: Call) -> api.SetOptOutResponse:
        self._as(call).set_opt_out(request.speaker, request.opted_out)
        return api.SetOptOutResponse()

    def UnlockSpeaker(
        self, request: api.UnlockSpeakerRequest, call: Call
    ) -> api.UnlockSpeakerResponse:
        self._as(call).unlock(request.speaker)
        return api.UnlockSpeakerResponse()

    def CreateGrant(self, request: api.CreateGrantRequest, call: Call) -> api.CreateGrantResponse:
        return api.CreateGrantResponse(grant=self._as(call).grant(request.speaker, request.consent))

    def ConfirmCall(self, request: api.ConfirmCallRequest, call: Call) -> api.ConfirmCallResponse:
        return api.ConfirmCallResponse(adapted=self._as(call).confirm(request.request_id))

    def RollBack(self, request: api.RollBackRequest, call: Call) -> api.RollBackResponse:
        return api.RollBackResponse(speaker=self._as(call).roll_back(request.speaker).to_message())

    def SeedCohort(self, request: api.SeedCohortRequest, call: Call) -> api.SeedCohortResponse:
        batch = {member.speaker: map(_recording, member.utterances) for member in request.members}
        self._as(call).seed_cohort(batch)
        return api.SeedCohortResponse()

    def _as(self, call: Call) -> Verifier:
        return self._verifier.acting_as(call.actor)


def _recording(utterance: api.Utterance) -> tuple[PcmAudio, str]:
    audio = utterance.audio
    name = audio.name[-MAX_NAME_CHARACTERS:] or "audio"
    if audio.HasField("pcm"):
        return PcmAudio(audio.pcm, name), utterance.text
    rate = audio.rate if audio.HasField("rate") else None
    channel = audio.channel if audio.HasField("channel") else None
    samples = read_audio(EncodedAudio(audio.data, name), rate=rate, channel=channel)
    return PcmAudio(to_pcm(samples), name), utterance.text
