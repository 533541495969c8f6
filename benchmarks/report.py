"""One line of the report: a figure, and its target if it has one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    at_most: float | None = None
    under: float | None = None
    detail: str = ""

    @property
    def met(self):
        """None where there is no target."""
        if self.under is not None:
            return self.value < self.under
        return None if self.at_most is None else self.value <= self.at_most

    def __str__(self):
        target = ""
        if self.met is not None:
            bound = f"at most {number(self.at_most)}" if self.under is None else f"under {number(self.under)}"
            target = f"{'met' if self.met else 'MISSED'}: {bound} {self.unit}".strip()
        remarks = "  ".join(filter(None, (target, self.detail and f"({self.detail})")))
        return f"{self.name:<62}{number(self.value):>8} {self.unit:<4} {remarks}".rstrip()


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ms(secs):
    return f"{number(secs * 1000)} ms"


def growth(name, small_secs, large_secs, at_most=None):
    """How many times longer something takes on a large input than on a small one."""
    return Figure(name, large_secs / small_secs, "x", at_most, detail=f"{ms(small_secs)}, then {ms(large_secs)}")
