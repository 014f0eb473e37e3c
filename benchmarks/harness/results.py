"""What one run measured, and the ratios that follow from it."""

from dataclasses import asdict, dataclass, field
from typing import Any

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
    kind: str
    restricted: bool
    data: str
    timings: dict[Contender, Timing] = field(default_factory=dict)
    average_precision: dict[Contender, float] = field(default_factory=dict)

    def fastest(self, contenders: list[Contender]) -> Contender:
        timed = [contender for contender in contenders if contender in self.timings]
        return min(timed, key=lambda contender: self.timings[contender].milliseconds)

    def ratio(self, row: Row) -> Ratio:
        rival = self.fastest(row.rivals)
        ours, theirs = self.timings[row.ours], self.timings[rival]
        passes = [a / b for a, b in zip(ours.passes, theirs.passes, strict=True)]
        return Ratio(rival, ours.milliseconds / theirs.milliseconds, passes)

    def as_json(self, rows: list[Row]) -> dict[str, Any]:
        return {
            "processor": self.processor,
            "kind": self.kind,
            "restricted": self.restricted,
            "data": self.data,
            "rows": [asdict(row) | {"ratio": asdict(self.ratio(row))} for row in rows],
            "timings": [
                asdict(contender) | asdict(timing) | {"AP": self.average_precision.get(contender)}
                for contender, timing in self.timings.items()
            ],
        }
