"""What goes into the store and comes out of it."""

import os
import time
from dataclasses import dataclass, field

from vouchline.v1.voiceprint_pb2 import Voiceprint, VoiceprintRef, VoiceprintSummary


def new_id() -> str:
    return os.urandom(16).hex()


@dataclass(frozen=True)
class Derived:
    """A voiceprint that is not stored yet, stamped with what made it."""

    voiceprint: Voiceprint
    summary: VoiceprintSummary
    system_id: str
    cohort_id: str | None


@dataclass(frozen=True)
class Provenance:
    enrolled_by: str
    consent: str = ""
    enrolled_at: float = field(default_factory=time.time)


@dataclass(frozen=True)
class Owner:
    """A row of `speakers`: someone whose data is sealed under one key."""

    id: str
    name: str
    wrapped_key: bytes = field(repr=False)


@dataclass(frozen=True)
class Enrolled(Owner):
    """An owner, with the voiceprint in force when they were looked up."""

    voiceprint_id: str
    revision: int
    system_id: str
    cohort_id: str | None
    summary: VoiceprintSummary = field(repr=False)
    provenance: Provenance
    used_at: float
    site_calibrations: dict[str, str | None]
    """As JSON, by mode."""
    watchlist_in_use: bool = True
    """Read along with the speaker, which spares most verifications a statement."""

    @property
    def ref(self) -> VoiceprintRef:
        return VoiceprintRef(id=self.voiceprint_id, wrapped_key=self.wrapped_key)
