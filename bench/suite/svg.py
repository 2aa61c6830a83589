"""Bar and line charts as SVG, on a white ground so that they read in a dark theme too."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

from .text import figure

_COLORS = ("#1f6fb2", "#d97a1c", "#3a9a5c", "#8a5cb8")
_WIDTH = 760


@dataclass(frozen=True)
class Line:
    label: str
    points: Sequence[tuple[float, float]]
    color: int
    is_dashed: bool = False

    def stroke(self) -> str:
        dashes = ' stroke-dasharray="5 4"' if self.is_dashed else ""
        return f'fill="none" stroke="{_COLORS[self.color]}" stroke-width="2"{dashes}'


@dataclass(frozen=True)
class Axis:
    title: str
    #: Places and their labels, in rising order. The first and the last are the ends of the axis.
    ticks: Sequence[tuple[float, str]]
    is_logarithmic: bool = False

    @staticmethod
    def from_zero(title: str, highest: float) -> "Axis":
        power = 10 ** math.floor(math.log10(highest / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= highest)
        return Axis(title, [(i * step, f"{i * step:g}") for i in range(math.ceil(highest / step) + 1)])

    @staticmethod
    def by_decades(title: str, lowest: float, highest: float) -> "Axis":
        powers = range(math.floor(math.log10(lowest)), math.floor(math.log10(highest)) + 2)
        return Axis(title, [(10.0**power, f"{10.0**power:,.12g}") for power in powers], is_logarithmic=True)

    def scale(self, start: float, end: float) -> Callable[[float], float]:
        """From values to pixels."""

        def shape(value: float) -> float:
            return math.log(value) if self.is_logarithmic else value

        low, high = shape(self.ticks[0][0]), shape(self.ticks[-1][0])
        return lambda value: round(start + (end - start) * (shape(value) - low) / (high - low), 1)


def _text(x: float, y: float, text: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}"{more}>{escape(text)}</text>'


def _document(title: str, height: int, shapes: list[str]) -> str:
    head = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}"'
        ' font-family="sans-serif" font-size="12" fill="#222" role="img">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(16, 24, title, more=' font-size="15" font-weight="bold"'),
    ]
    return "\n".join([*head, *shapes, "</svg>\n"])


def bar_chart(title: str, legend: Sequence[str], rows: Sequence[tuple[str, Sequence[float]]]) -> str:
    """Each row has a label, and a value for each entry of the legend."""
    left, top, bar = 230, 60, 13
    pixels = (_WIDTH - left - 50) / max(value for _, values in rows for value in values)
    pitch = bar * len(legend) + 9
    shapes = []
    for i, label in enumerate(legend):
        shapes.append(f'<rect x="{left + 90 * i}" y="38" width="11" height="11" fill="{_COLORS[i]}"/>')
        shapes.append(_text(left + 90 * i + 16, 48, label))
    for row, (label, values) in enumerate(rows):
        shapes.append(_text(left - 8, top + row * pitch + bar * len(legend) / 2 + 4, label, "end"))
        for i, value in enumerate(values):
            y, width = top + row * pitch + i * bar, round(value * pixels, 1)
            shapes.append(f'<rect x="{left}" y="{y}" width="{width}" height="{bar - 1}" fill="{_COLORS[i]}"/>')
            shapes.append(_text(left + width + 4, y + 10, figure(value), more=' font-size="11"'))
    return _document(title, top + len(rows) * pitch + 8, shapes)


def line_chart(title: str, across: Axis, up: Axis, lines: Sequence[Line]) -> str:
    left, right, top, bottom = 96, _WIDTH - 230, 46, 310
    x, y = across.scale(left, right), up.scale(bottom, top)
    shapes = [
        _text((left + right) / 2, bottom + 40, across.title, "middle"),
        _text(-(top + bottom) / 2, 20, up.title, "middle", ' transform="rotate(-90)"'),
    ]
    for place, label in up.ticks:
        shapes += [f'<path d="M{left} {y(place)}H{right}" stroke="#ddd"/>', _text(left - 8, y(place) + 4, label, "end")]
    shapes += [_text(x(place), bottom + 18, label, "middle") for place, label in across.ticks]
    for i, line in enumerate(lines):
        points = " ".join(f"{x(a)},{y(b)}" for a, b in line.points)
        shapes.append(f'<polyline points="{points}" {line.stroke()}/>')
        if not line.is_dashed:
            shapes += [f'<circle cx="{x(a)}" cy="{y(b)}" r="3" fill="{_COLORS[line.color]}"/>' for a, b in line.points]
        shapes.append(f'<path d="M{right + 20} {top + 20 * i + 4}h24" {line.stroke()}/>')
        shapes.append(_text(right + 50, top + 20 * i + 8, line.label))
    return _document(title, bottom + 54, shapes)
