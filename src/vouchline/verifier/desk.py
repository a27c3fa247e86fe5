"""What the verifier's parts share: the store, the stages, the settings and who is asking."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from vouchline.errors import Forbidden, Retryable, VouchlineError
from vouchline.inputs.speaker_ids import check_speaker_id
from vouchline.metrics import DECISIONS, SCORES, series
from vouchline.results import Result, Speaker, iso_time
from vouchline.roles import LOCAL_USER, Actor, Role
from vouchline.settings import Settings
from vouchline.store import Store
from vouchline.store.records import Enrolled
from vouchline.store.registers import Registers
from vouchline.verifier.pipeline import Pipeline
from vouchline.verifier.shelf import Shelf

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Desk:
    settings: Settings
    store: Store
    pipeline: Pipeline
    shelf: Shelf
    registers: Registers
    actor: Actor = LOCAL_USER

    @property
    def is_switch(self) -> bool:
        return self.actor.role != Role.ADMIN

    def require_admin(self, to: str) -> None:
        if self.is_switch:
            raise Forbidden(f"only an admin token may {to}")

    def speaker(self, name: str) -> Enrolled:
        return self.store.speakers.get(check_speaker_id(name))

    def describe(self, speaker: Enrolled) -> Speaker:
        return Speaker(
            speaker.name,
            self.store.systems.get(speaker.system_id).name,
            speaker.system_id,
            speaker.revision,
            tuple(speaker.summary.vocabulary),
            iso_time(speaker.provenance.enrolled_at),
            speaker.provenance.enrolled_by,
            speaker.provenance.consent,
        )

    def audit(self, action: str, speaker: str | None = None, **facts: Any) -> None:
        self.store.audit.record(self.actor.name, action, speaker, **facts)

    @contextmanager
    def change(self, action: str, speaker: str | None = None, **facts: Any) -> Iterator[None]:
        """A transaction that is committed with its audit entry, or not at all."""
        with self.store.database.writing():
            yield
            self.audit(action, speaker, **facts)

    @contextmanager
    def auditing_refusals(self, action: str, speaker: str) -> Iterator[None]:
        """Record an attempt that ends in an error, unless it is one to try again."""
        check_speaker_id(speaker)
        try:
            yield
        except VouchlineError as error:
            DECISIONS.labels("error", error.reason).inc()
            if self.store.database.exists and not isinstance(error, Retryable):
                with suppress(VouchlineError):  # the first error is the one to report
                    self.audit(action, speaker, outcome="error", reason=error.reason)
            raise

    def record_decision(self, action: str, speaker: Enrolled, result: Result) -> None:
        """Nothing is answered before it is in the audit trail."""
        self.audit(
            action,
            speaker.name,
            request_id=result.request_id,
            outcome=result.decision.value,
            reason=result.reason,
            score=result.score,
            threshold=result.threshold,
            system_id=speaker.system_id,
        )
        if result:
            self.store.speakers.note_use(speaker)
            if self.is_switch:
                self.store.lockout.clear(speaker)
        series(DECISIONS, result.decision.value, result.reason).inc()
        facts = {"request_id": result.request_id, "action": action, "reason": result.reason}
        log.info(result.decision.value, extra=facts)
        if result.score is not None:
            series(SCORES, result.system).observe(result.score)

    def disclosed(self, result: Result) -> Result:
        """Scores would let whoever holds a switch's token climb towards an accept."""
        if self.is_switch and not self.settings.switch_sees_scores:
            return replace(result, score=None, threshold=None)
        return result
