"""A job while one process works on it. Its arrays are packed only if it has to travel."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from vouchline.plugin.data import Arrays
from vouchline.stages.arrays import pack, unpack_all
from vouchline.stages.catalog import Catalog, LoadedVoiceprint, Plan
from vouchline.v1.stages_pb2 import Claim, Job, Take

M = TypeVar("M", Take, Claim)

HELD_VOICEPRINTS = 64  # an identification's shortlist; more would cost memory, fewer more reads


@dataclass
class Opened(Generic[M]):
    message: M
    outputs: dict[str, Arrays]
    """By step. They stand in for the message's own."""


class OpenJob:
    def __init__(self, message: Job, catalog: Catalog) -> None:
        self.message = message
        self.takes = [_opened(take) for take in message.takes]
        self.claims = [_opened(claim) for claim in message.claims]
        self._catalog = catalog
        self._held: dict[str, LoadedVoiceprint] = {}

    @property
    def takes_and_claims(self) -> list[Opened[Any]]:
        return [*self.takes, *self.claims]

    def plan(self, table: str) -> Plan:
        return self._catalog.plan(self.message, table)

    def voiceprint(self, claim: Claim) -> LoadedVoiceprint:
        """Held for the later stages, however small the catalog's cache is."""
        ref = claim.voiceprint
        found = self._held.get(ref.id) or self._catalog.voiceprint(ref)
        if len(self._held) < HELD_VOICEPRINTS:
            self._held[ref.id] = found
        return found

    def close(self) -> Job:
        for opened in self.takes_and_claims:
            while opened.outputs:
                step, arrays = opened.outputs.popitem()
                pack(arrays, opened.message.outputs[step])
        return self.message


def _opened(message: M) -> Opened[M]:
    outputs = unpack_all(message.outputs)
    message.ClearField("outputs")
    return Opened(message, outputs)
