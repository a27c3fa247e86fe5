"""Every error that vouchline raises on purpose, named for what the caller can do about it."""

from typing import ClassVar


class VouchlineError(Exception):
    """The root. `reason` is a stable word for programs; the message is for people."""

    reason: ClassVar[str] = "error"


class InvalidInput(VouchlineError):
    """Correct the audio, text, file or argument that the message names."""

    reason = "invalid_input"


class LimitExceeded(InvalidInput):
    """Send less."""

    reason = "limit_exceeded"


class UnknownWord(InvalidInput):
    """Prompt only with words that the speaker enrolled."""

    reason = "unknown_word"


class RefusedUtterance(InvalidInput):
    """Record one enrolment utterance again. `index` counts from 0, in the order given."""

    reason = "refused_utterance"

    def __init__(self, message: str, index: int = 0) -> None:
        super().__init__(message)
        self.index = index


class Unscorable(VouchlineError):
    """Ask for more speech. A verification ends as `unsure`, with no score."""

    reason = "not_enough_speech"


class NotFound(VouchlineError):
    """Name something that exists."""

    reason = "not_found"


class UnknownSpeaker(NotFound):
    """Enrol the speaker first."""

    reason = "unknown_speaker"


class AlreadyExists(VouchlineError):
    """Choose another name, or ask to replace."""

    reason = "already_exists"


class NotConfigured(VouchlineError):
    """The operator must supply a setting, a key, a model, a cohort or an extra."""

    reason = "not_configured"


class PluginFailure(VouchlineError):
    """Repair or remove the plugin that the message names."""

    reason = "plugin_failure"


class Unauthenticated(VouchlineError):
    """Present a valid token."""

    reason = "unauthenticated"


class Forbidden(VouchlineError):
    """Ask someone who has the right."""

    reason = "forbidden"


class OptedOut(Forbidden):
    """This person declined voice biometrics: verify them another way."""

    reason = "opted_out"


class LockedOut(Forbidden):
    """Too many attempts without an accept: verify this caller another way."""

    reason = "locked_out"


class Watchlisted(Forbidden):
    """The voice matches a known fraudster's: hand the case to a person."""

    reason = "watchlisted"


class Retryable(VouchlineError):
    """Try again, with back-off."""

    reason = "retryable"


class Unavailable(Retryable):
    """A worker, the broker or the store cannot be reached."""

    reason = "unavailable"


class Overloaded(Retryable):
    """There is more work than the queues or the rate limit allow."""

    reason = "overloaded"


class DeadlineExceeded(Retryable):
    """The answer did not come in time."""

    reason = "deadline_exceeded"


def missing_extra(what: str, extra: str) -> NotConfigured:
    return NotConfigured(
        f'{what} needs the `{extra}` extra: in vouchline\'s folder, run `pip install ".[{extra}]"`'
    )


def error_for(reason: str, message: str, index: int = 0) -> VouchlineError:
    """Rebuild an error that crossed a process boundary. `index` is a refused utterance's."""
    if reason == RefusedUtterance.reason:
        return RefusedUtterance(message, index)
    kinds = [VouchlineError]
    for kind in kinds:
        if kind.reason == reason:
            return kind(message)
        kinds.extend(kind.__subclasses__())
    return VouchlineError(message)
