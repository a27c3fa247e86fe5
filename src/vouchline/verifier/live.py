"""The I/O side of a live call: the work that `calls.machine.Call` asks for."""

from dataclasses import dataclass, replace

from vouchline.audio.pcm import from_pcm
from vouchline.calls.announcer import DIGITS
from vouchline.calls.events import Event, Evidence, Outcome, Verdict
from vouchline.calls.replay import fingerprint, is_replay
from vouchline.calls.request import CallRequest
from vouchline.calls.work import Admit, Conclude, Derive, Judge, Open, Work
from vouchline.errors import InvalidInput, NotConfigured, Unavailable, VouchlineError
from vouchline.inputs.utterances import PcmAudio, read_enrolment
from vouchline.results import Decision, Result
from vouchline.store.records import Enrolled, new_id
from vouchline.verifier import adaptation, bookings, enrolment
from vouchline.verifier.desk import Desk
from vouchline.verifier.looks import Look, take_look
from vouchline.verifier.pipeline import check_text
from vouchline.verifier.watchlist import Watchlist

MIN_PROMPT_VOCABULARY = 8  # digits; fewer would make the prompts too easy to foresee


@dataclass(frozen=True)
class _Study:
    """The part of judging that leaves no trace, and so may be done ahead and thrown away."""

    look: Look
    fingerprint: bytes | None
    """Of speech that is to be checked for a replay."""


class LiveCall:
    """Its methods block, and are called one at a time. A booked call has a `call_id`."""

    def __init__(self, desk: Desk, request: CallRequest, call_id: str | None = None) -> None:
        self.request_id = new_id()
        self._desk = desk
        self._request = request
        self._call_id = call_id
        self._name = request.speaker or ""
        self._claimed: Enrolled | None = None
        self._foreseen: dict[Judge, _Study | VouchlineError] = {}
        self._last_look: Look | None = None
        self._is_admitted = False
        self._prepared: enrolment.Prepared | None = None
        self._is_accepted = False

    def do(self, work: Work) -> object:
        match work:
            case Open():
                return self._open(work.speaker)
            case Judge():
                return self._judge(work)
            case Admit():
                with self._desk.auditing_refusals("enroll", self._name):
                    enrolment.admit(self._desk, self._application)
                self._is_admitted = True
            case Derive():
                audio = [(PcmAudio(each.pcm), " ".join(each.words)) for each in work.utterances]
                checked = read_enrolment(audio)
                self._prepared = enrolment.prepare(self._desk, self._application, *checked)
            case Conclude():
                return self._conclude(work.verdict)
        return None

    def foresee(self, work: Judge) -> None:
        """Do the costly part of work that may come. A failure is kept for when it does."""
        try:
            self._foreseen = {work: self._study(work)}
        except VouchlineError as error:
            self._foreseen = {work: error}

    def disclosed(self, event: Event) -> Event:
        """As much of it as whoever made the call may see."""
        if not isinstance(event, Evidence | Verdict):
            return event
        seen = self._desk.disclosed(Result("", Decision.UNSURE, "", event.score, event.threshold))
        return replace(event, score=seen.score, threshold=seen.threshold)

    @property
    def may_adapt(self) -> bool:
        """Only to speech that answered a fresh prompt."""
        is_sure = self._last_look is not None and self._last_look.scored.adaptable
        return self._is_accepted and is_sure and self._request.mode == "digits"

    def propose_adaptation(self) -> None:
        """Once the verdict has been sent."""
        if self.may_adapt:
            assert self._claimed
            assert self._last_look
            look = self._last_look
            adaptation.propose(self._desk, self._claimed, look.utterances, look.scored)

    @property
    def _application(self) -> enrolment.Application:
        request = self._request
        return enrolment.Application(
            self._name, replace=request.replace, consent=request.consent, grant=request.grant
        )

    def _open(self, name: str) -> tuple[str, ...]:
        desk, self._name = self._desk, name
        with desk.auditing_refusals("call", name):
            claimed = desk.speaker(name)
            words = self._words_to_ask(claimed)
            if desk.is_switch:
                desk.store.lockout.start_attempt(claimed)
        self._claimed = claimed
        return words

    def _words_to_ask(self, claimed: Enrolled) -> tuple[str, ...]:
        if self._request.mode == "free":
            return ()
        if not claimed.summary.vocabulary:
            raise InvalidInput(f"{claimed.name!r} enrolled on free speech: use the mode `free`")
        system = self._desk.store.systems.get(claimed.system_id)
        if not (system.recipe.prompt_check and system.recipe.mode(True) == "text"):
            raise NotConfigured(f"the system {system.name!r} cannot check what a caller says")
        if self._request.mode == "digits":
            digits = tuple(word for word in claimed.summary.vocabulary if word in DIGITS)
            if len(digits) < MIN_PROMPT_VOCABULARY:
                raise InvalidInput(
                    f"{claimed.name!r} enrolled too few digits for random prompts: "
                    "use the mode `password`"
                )
            return digits
        texts = {self._request.password}
        if not self._request.password:
            texts = {tuple(each.words) for each in self._desk.store.speakers.kept(claimed)}
        if len(texts) > 1:
            raise InvalidInput(f"{claimed.name!r} enrolled several texts: give the password's")
        [password] = texts
        check_text(claimed, password, free_speech=False)
        return password

    def _study(self, work: Judge) -> _Study:
        assert self._claimed
        look = take_look(self._desk.pipeline, self._claimed, work, self.request_id)
        result = look.scored.result
        may_be_theirs = result.score is not None and result.reason != "mismatch"
        return _Study(look, fingerprint(from_pcm(work.latest.pcm)) if may_be_theirs else None)

    def _judge(self, work: Judge) -> Result:
        study, self._foreseen = self._foreseen.get(work) or self._study(work), {}
        if isinstance(study, VouchlineError):
            raise study
        look, result = study.look, study.look.scored.result
        if study.fingerprint is not None:
            result = replace(result, checks=(*result.checks, "replay"))
            if self._was_heard(study.fingerprint):
                result = replace(result, decision=Decision.REJECT, reason="replay")
        # The look's own deadline may have passed while the line stalled.
        trial = replace(self._desk.pipeline.trial(look.trial.utterance), request_id=self.request_id)
        result = Watchlist(self._desk).screened(result, trial)
        self._last_look = replace(look, scored=replace(look.scored, result=result))
        return result

    def _was_heard(self, this: bytes) -> bool:
        """Remembers it if not. Replays and other voices are not kept: they would flush the rest.

        Remembering locks the speaker, so the later of two parallel calls sees the earlier.
        """
        assert self._claimed
        store = self._desk.store
        before = store.fingerprints.heard(self._claimed)
        if is_replay(this, before):
            return True
        with store.database.writing(flush=False):
            store.fingerprints.remember(self._claimed, [this])
            now = store.fingerprints.heard(self._claimed)
        now.remove(this)
        meanwhile = [each for each in now if each not in before]
        return bool(meanwhile) and is_replay(this, meanwhile)

    def _conclude(self, verdict: Verdict) -> Verdict:
        """One transaction, so that the verdict served is the verdict audited."""
        desk = self._desk
        verdict = replace(verdict, speaker=self._name, request_id=self.request_id)
        with desk.store.database.writing(flush=verdict.outcome == Outcome.ENROLLED):
            if verdict.outcome == Outcome.ENROLLED:
                assert self._prepared
                enrolment.commit(desk, self._prepared)
            elif self._is_admitted:
                facts = {"outcome": verdict.outcome.value, "reason": verdict.reason}
                desk.audit("enroll", self._name, request_id=self.request_id, **facts)
            elif self._claimed:
                self._record(self._claimed, verdict)
            if self._call_id:
                shown = self.disclosed(verdict)
                assert isinstance(shown, Verdict)
                bookings.publish(desk, self._call_id, shown)
        self._is_accepted = bool(verdict)
        return verdict

    def _record(self, claimed: Enrolled, verdict: Verdict) -> None:
        desk = self._desk
        if verdict and desk.speaker(claimed.name).id != claimed.id:
            raise Unavailable(f"{claimed.name!r} was enrolled afresh during the call")
        result = Result(
            claimed.name,
            Decision(verdict.outcome),
            verdict.reason,
            verdict.score,
            verdict.threshold,
            system=desk.store.systems.get(claimed.system_id).name,
            request_id=self.request_id,
        )
        desk.record_decision("call", claimed, result)
