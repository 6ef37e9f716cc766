"""Compares a program's own step times between the stretches that the agent spent in each state."""

import bisect
import itertools
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# Around a window, the time in which attaching and detaching may slow a step.
WINDOW_MARGIN_NS = 100_000_000
# After a pause begins or ends, the time in which the agent's threads follow.
PAUSE_MARGIN_NS = 15_000_000
BLOCKS = 8
TRIMMED_SHARE = 0.1

# Each step's start and end.
Steps = Sequence[Sequence[int]]


class Stretch(NamedTuple):
    state: str
    start_ns: int
    end_ns: int


class Estimate(NamedTuple):
    """With the half-width of its 95% interval."""

    value: float
    error: float

    def plus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value + other.value, (self.error**2 + other.error**2) ** 0.5)

    def times(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.error * abs(factor))

    def __str__(self) -> str:
        return f"{self.value:+.3%} +-{self.error:.3%}"


class Round(NamedTuple):
    window: Stretch
    # The median step before and after it.
    off_ns: float
    cost_ns: float
    delay_ns: float


def mean(values: list[float]) -> Estimate:
    # Student's t, within 2% from four degrees of freedom on.
    t = 1.96 + 3 / (len(values) - 1)
    return Estimate(statistics.fmean(values), t * statistics.stdev(values) / len(values) ** 0.5)


def trimmed_mean(values: list[float]) -> Estimate:
    """Its error comes from the winsorized values, as in Yuen's test."""
    cut = int(len(values) * TRIMMED_SHARE)
    kept = sorted(values)[cut : len(values) - cut]
    winsorized = kept[:1] * cut + kept + kept[-1:] * cut
    return Estimate(statistics.fmean(kept), mean(winsorized).error * len(values) / len(kept))


def durations(steps: Steps) -> list[int]:
    return [end - start for start, end in steps]


def block_medians(steps: Steps) -> list[float]:
    """Neighbouring steps are alike, so errors come from blocks."""
    size = len(steps) // BLOCKS
    return [statistics.median(durations(steps[i * size : (i + 1) * size])) for i in range(BLOCKS)]


def slowdown(blocks: list[float], bare: list[float]) -> Estimate:
    return mean(blocks).plus(mean(bare).times(-1)).times(1 / statistics.fmean(bare))


def stretches_of(state_changes: list) -> list[Stretch]:
    """Without the last, which has no end."""
    return [Stretch(a.state, a.time_ns, b.time_ns) for a, b in itertools.pairwise(state_changes)]


def windows_of(stretches: list[Stretch]) -> list[Stretch]:
    return [stretch for stretch in stretches if stretch.state == "STATE_RECORDING"]


def touches(windows: list[Stretch], start_ns: int, end_ns: int, margin_ns: int) -> bool:
    return any(w.start_ns - margin_ns < end_ns and start_ns < w.end_ns + margin_ns for w in windows)


def window_rounds(windows: list[Stretch], steps: Steps) -> list[Round]:
    """Each window among the steps is a round of off, on and off."""
    starts, ends = zip(*steps, strict=True)
    margin = WINDOW_MARGIN_NS
    windows = [w for w in windows if ends[0] < w.start_ns - margin and w.end_ns + margin < starts[-1]]
    edges = [0]
    for w in windows:
        edges += [bisect.bisect(ends, w.start_ns - margin), bisect.bisect(starts, w.end_ns + margin)]
    parts = [durations(steps[a:b]) for a, b in itertools.pairwise([*edges, len(steps)])]
    rounds = []
    for window, before, on, after in zip(windows, parts[::2], parts[1::2], parts[2::2], strict=False):
        # A window of the schedule can come so close to another that their margins share steps.
        if before and after:
            off = before + after
            cost_ns = sum(on) - len(on) * statistics.fmean(off)
            rounds.append(Round(window, statistics.median(off), cost_ns, max(on) - statistics.median(off)))
    return rounds


def excess_over_pauses(stretches: list[Stretch], steps: Steps) -> list[float]:
    """For each pause, by what share the mean step just after it is longer than the one in it."""
    starts = [start for start, _ in steps]
    step_ns = statistics.median(durations(steps))
    windows = windows_of(stretches)

    def within(stretch: Stretch) -> list[int]:
        # By their starts alone: to ask where they end would favour short steps.
        first = bisect.bisect(starts, stretch.start_ns + PAUSE_MARGIN_NS)
        return durations(steps[first : bisect.bisect(starts, stretch.end_ns - step_ns)])

    pairs = [
        (statistics.fmean(paused), statistics.fmean(between))
        for a, b in itertools.pairwise(stretches)
        if (a.state, b.state) == ("STATE_PAUSED", "STATE_BETWEEN_WINDOWS")
        and not touches(windows, a.start_ns, b.end_ns, WINDOW_MARGIN_NS)
        and (paused := within(a))
        and (between := within(b))
    ]
    # A mean of ratios would count noise as cost.
    paused_ns = statistics.fmean(paused for paused, _ in pairs)
    return [(between - paused) / paused_ns for paused, between in pairs]
