"""A student beside its teacher, as a run's `comparison.json` has them."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfmtmd.text.spans import Span


@dataclasses.dataclass(frozen=True)
class Figures:
    """What one model reaches.

    Attributes:
        f1: By a dataset's name and split.
        units_per_second: In tagging the same raw text as the other.
        megabytes: Of its weights.
    """

    f1: dict[str, float]
    units_per_second: float
    megabytes: float


class Difference(NamedTuple):
    """A raw sentence that the two tag differently."""

    dataset: str
    text: str
    teacher: list[Span]
    student: list[Span]


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The trade between accuracy and speed.

    Attributes:
        teacher: None for a file of labels.
        student: The run's model.
        agreement: By dataset, its F1 against held-out labels of the teacher.
        differences: Those with the most spans in dispute first.
        file: The name of the one in the run's folder that has them.
    """

    teacher: Figures | None
    student: Figures
    agreement: dict[str, float]
    differences: list[Difference]
    file: str = ""

    def rows(self) -> list[list[str]]:
        """Returns a table's cells, with its heading first."""
        models = {name: its for name in ("teacher", "student") if (its := getattr(self, name))}
        rows = [["", *models]]
        for key in self.student.f1:
            rows.append([f"F1, {key}", *(f"{its.f1[key]:.2f}" for its in models.values())])
        for name, f1 in self.agreement.items():
            rows.append([f"F1 against the teacher, {name}", *[""] * (len(models) - 1), f"{f1:.2f}"])
        rows.append(["units a second", *(f"{m.units_per_second:,.0f}" for m in models.values())])
        return [*rows, ["megabytes", *(f"{its.megabytes:,.1f}" for its in models.values())]]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"differences": [d._asdict() for d in self.differences]}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Comparison":
        def difference(dataset: str, text: str, **sides: list[list[Any]]) -> Difference:
            spans = {name: [Span(*span) for span in side] for name, side in sides.items()}
            return Difference(dataset, text, **spans)

        return cls(
            stored["teacher"] and Figures(**stored["teacher"]),
            Figures(**stored["student"]),
            stored["agreement"],
            [difference(**each) for each in stored["differences"]],
            stored["file"],
        )
