"""Line charts as inline SVG, which takes its fonts and its light or dark colours from the page."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from tfmtmd.io import markup
from tfmtmd.report.elements import name

_WIDTH, _HEIGHT = 400, 290
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 384, 22, 248
_COLOURS = 7  # The classes `series0` and on, in the style sheet.


class Point(NamedTuple):
    x: float
    y: float
    tip: str  # Shown under the pointer.
    radius: float = 2


class Axis(NamedTuple):
    title: str
    ticks: Sequence[float]

    @classmethod
    def around(cls, title: str, values: Sequence[float], least_step: float = 0.001) -> "Axis":
        """Returns an axis with a few round ticks, of which the outer two enclose the values."""
        low, high = min(values, default=0), max(values, default=1)
        rough = max((high - low) / 6, least_step)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls(title, [n * step for n in range(first, last + 1)])

    def share(self, value: float) -> float:
        return (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


class Constraints(NamedTuple):
    """A dashed line to read the series against, named at its end."""

    start: tuple[float, float]
    end: tuple[float, float]
    title: str


def chart(x: Axis, y: Axis, series: Mapping[str, Sequence[Point]], guide: Constraints) -> str:
    """Returns a figure with a line for each named series, and a legend."""

    def across(value: float) -> float:
        return round(_LEFT + x.share(value) * (_RIGHT - _LEFT), 1)

    def down(value: float) -> float:
        return round(_BOTTOM - y.share(value) * (_BOTTOM - _TOP), 1)

    def line(kind: str, corners: Iterable[tuple[float, float]]) -> str:
        points = " ".join(f"{across(a)},{down(b)}" for a, b in corners)
        return f'<polyline class="{kind}" points="{points}"/>'

    parts = []
    for tick in x.ticks:
        parts.append(line("grid", [(tick, y.ticks[0]), (tick, y.ticks[-1])]))
        parts.append(_text(across(tick), _BOTTOM + 17, f"{tick:g}"))
    for tick in y.ticks:
        parts.append(line("grid", [(x.ticks[0], tick), (x.ticks[-1], tick)]))
        parts.append(_text(_LEFT - 7, down(tick) + 4, f"{tick:g}", "end"))
    anchor = "end" if x.share(guide.end[0]) > 0.5 else "start"
    parts += [
        _text((_LEFT + _RIGHT) / 2, _HEIGHT - 5, x.title),
        f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 12, y.title)}</g>',
        line("guide", [guide.start, guide.end]),
        _text(across(guide.end[0]), down(guide.end[1]) - 9, guide.title, anchor),
    ]
    legend = []
    for number, (title, points) in enumerate(series.items()):
        colour = f'class="series{number % _COLOURS}"'
        dots = (
            f'<circle cx="{across(p.x)}" cy="{down(p.y)}" r="{p.radius:.1f}">'
            f"<title>{markup.escape(f'{title}: {p.tip}')}</title></circle>"
            for p in points
        )
        parts.append(f"<g {colour}>{line('curve', (p[:2] for p in points))}{''.join(dots)}</g>\n")
        legend.append(f"<span {colour}>{name(title)}</span>")
    label = markup.escape(f"{y.title} by {x.title}")
    return (
        f'<figure><svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{label}">\n'
        f"{''.join(parts)}</svg><figcaption>{' '.join(legend)}</figcaption></figure>\n"
    )


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{markup.escape(text)}</text>'
