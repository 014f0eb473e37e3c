"""What one run measured, and the ratios that follow from it."""

from dataclasses import asdict, dataclass, field
from typing import Any

from .processor import IGNORE_AVX2_ONLY
from .rows import Contender, Row
from .timing import Timing


@dataclass(frozen=True)
class Ratio:
    rival: Contender
    value: float
    passes: list[float]


@dataclass
class Results:
    processor: str
    avx2: bool
    data: str
    rows: list[Row]
    timings: dict[Contender, Timing] = field(default_factory=dict)
    average_precision: dict[Contender, float] = field(default_factory=dict)

    def fastest(self, contenders: list[Contender]) -> Contender | None:
        timed = [contender for contender in contenders if contender in self.timings]
        restricted = [contender for contender in timed if self.avx2 and contender.runtime not in IGNORE_AVX2_ONLY]
        return min(restricted or timed, key=lambda contender: self.timings[contender].milliseconds, default=None)

    def ratio(self, row: Row) -> Ratio | None:
        """None when none of the row's runtimes works on this processor."""
        rival = self.fastest(row.rivals)
        if rival is None:
            return None
        ours, theirs = self.timings[row.ours], self.timings[rival]
        passes = [a / b for a, b in zip(ours.passes, theirs.passes, strict=True)]
        return Ratio(rival, ours.milliseconds / theirs.milliseconds, passes)

    def as_json(self) -> dict[str, Any]:
        ratios = [self.ratio(row) for row in self.rows]
        return {
            "processor": self.processor,
            "avx2": self.avx2,
            "data": self.data,
            "rows": [
                asdict(row) | {"ratio": asdict(ratio) if ratio else None}
                for row, ratio in zip(self.rows, ratios, strict=True)
            ],
            "timings": [
                asdict(contender) | asdict(timing) | {"AP": self.average_precision.get(contender)}
                for contender, timing in self.timings.items()
            ],
        }
