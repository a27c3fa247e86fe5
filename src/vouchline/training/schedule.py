"""How long the network trains, and what changes along the way."""

from dataclasses import dataclass

SCRATCH_STEPS = 9500
TUNING_STEPS = 1000

_WARM_UP_STEPS = 100
_MARGIN = 0.22


@dataclass(frozen=True)
class Stage:
    """The settings of one step."""

    learning_rate: float
    margin: float
    frames: int
    moody: bool


@dataclass(frozen=True)
class Schedule:
    """With the corpus and the first weights, all that decides what a run learns."""

    steps: int
    seed: int = 0
    from_scratch: bool = False
    batch: int = 96
    learning_rate: float | None = None
    """At its peak. Unset, it is high from scratch, and low enough not to forget when tuning."""

    def at(self, step: int) -> Stage:
        """A new network starts easy: the margin and the moods come in once it can cope."""
        share = step / self.steps
        peak = self.learning_rate or (0.003 if self.from_scratch else 0.0005)
        return Stage(
            learning_rate=peak * min((step + 1) / _WARM_UP_STEPS, 1, 0.01 + (1 - share) / 0.7),
            margin=_MARGIN * min(1, share / 0.3) if self.from_scratch else _MARGIN,
            # Short crops teach the most per second; the last tenth adjusts to the length of a call.
            frames=160 if share < 0.9 else 240,
            moody=share >= 0.24 or not self.from_scratch,
        )
