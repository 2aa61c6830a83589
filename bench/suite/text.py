"""How figures and tables are written."""

from collections.abc import Iterable, Sequence

from .results import Spread

MIB = 1 << 20


def figure(number: float) -> str:
    """Three digits that matter, or the whole part if that has more."""
    if number == 0 or abs(number) >= 99.95:
        return f"{number:,.0f}"
    return f"{number:#.3g}" if abs(number) >= 0.1 else f"{number:.3f}"


def with_spread(spread: Spread, unit: str = "", divisor: float = 1) -> str:
    median, lowest, highest = (figure(it / divisor) for it in (spread.median, spread.lowest, spread.highest))
    return median + unit + ("" if lowest == highest else f" ({lowest}–{highest})")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Markdown. Empty if there are no rows."""
    body = list(rows)
    lines = [header, ["---"] * len(header), *body] if body else []
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)
