"""Other ways to write the rows of paid orders. Each changes one row's cells in place, given the row's number."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

# Orders have orderId, userId, itemId, amount and eventTime. Payments have orderId, method, paid and eventTime.
_KEY, _LABEL, _MONEY, _TIME = 0, 1, -2, -1


def _quoted(cells: list[str], number: int) -> None:
    """Text is in quotes, and some of it needs them."""
    if number % 8 == 0:
        cells[_LABEL] += ", by phone" if number % 32 else ' ""gift""'
    cells[:_MONEY] = [f'"{cell}"' for cell in cells[:_MONEY]]


@cache
def _iso_second(epoch_seconds: str) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(int(epoch_seconds)))


def _iso_times(cells: list[str], _: int) -> None:
    cells[_TIME] = f"{_iso_second(cells[_TIME][:-3])}.{cells[_TIME][-3:]}Z"


def _nulls(cells: list[str], number: int) -> None:
    for place, period in ((_KEY, 19), (_LABEL, 11), (_MONEY, 7)):
        if number % period == 0:
            cells[place] = ""


def _non_ascii(cells: list[str], _: int) -> None:
    cells[_KEY] = "订单" + cells[_KEY][1:]
    cells[_LABEL] += "-größe"


SPELLINGS: dict[str, Callable[[list[str], int], None]] = {
    "quoted": _quoted,
    "iso-times": _iso_times,
    "nulls": _nulls,
    "non-ascii": _non_ascii,
}


def respell(path: Path, spelling: str) -> None:
    change = SPELLINGS[spelling]
    draft = path.with_suffix(".draft")
    with path.open(encoding="utf-8") as rows, draft.open("w", encoding="utf-8") as file:
        file.write(next(rows))
        for number, row in enumerate(rows):
            cells = row[:-1].split(",")
            change(cells, number)
            file.write(",".join(cells) + "\n")
    draft.replace(path)
