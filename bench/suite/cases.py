"""The runs of the weir program, in groups that are timed side by side."""

from dataclasses import dataclass, replace

from . import queries
from .data import Data, Generated, Pairs
from .queries import Query


@dataclass(frozen=True)
class Case:
    name: str
    title: str
    data: Data
    query: Query
    #: Whether DuckDB is timed too. It checks the answer either way.
    races: bool = True
    #: For `weir run --set`.
    settings: tuple[str, ...] = ()
    #: Left out: one for each core.
    shards: int | None = None
    has_checkpoints: bool = False
    #: It runs with `--listen`, and is asked for its metrics each second.
    is_scraped: bool = False

    @property
    def text_data(self) -> Data:
        """The same rows in a format that DuckDB reads."""
        if isinstance(self.data, Generated) and self.data.format == "weir":
            return replace(self.data, format="csv")
        return self.data


ORDERS = Generated("paid-orders")
SKEWED_ORDERS = replace(ORDERS, options=("--skew", "1"))
BURSTY_ORDERS = replace(ORDERS, options=("--burst", "5"))
DASHBOARD = Generated("dashboard")

_PAID = queries.paid_orders()
_MILLION_ORDERS = replace(DASHBOARD, seconds=40)
#: Keeps two cores busy for more than five seconds.
_LONG_ORDERS = replace(ORDERS, seconds=2800)


def _varied(name: str, title: str, data: Data = ORDERS, query: Query = _PAID) -> Case:
    return Case(name, title, data, query, races=False)


GROUPS: dict[str, list[Case]] = {
    "paid-orders": [
        Case("csv", "Paid orders, CSV", ORDERS, _PAID),
        replace(_varied("one-shard", "Paid orders, one shard"), shards=1),
        replace(_varied("lag-60s", "Paid orders, lag 60 s"), settings=("time.lag=60s",)),
        replace(
            _varied("slide-100ms", "Paid orders, slide 100 ms", query=queries.paid_orders(100)),
            settings=("window.slide=100ms",),
        ),
        _varied("binary", "Paid orders, .weir", replace(ORDERS, format="weir")),
        Case("zipf", "Paid orders, Zipf keys", SKEWED_ORDERS, _PAID),
    ],
    "variants": [
        Case("jsonl", "Paid orders, JSON Lines", replace(ORDERS, format="jsonl"), _PAID),
        Case("long-keys", "Paid orders, 36-character keys", replace(ORDERS, options=("--long-keys",)), _PAID),
        Case("left-join", "Paid orders, left join, all rows", ORDERS, queries.LEFT_JOIN),
        Case("interval-join", "Paid orders, interval join", ORDERS, queries.INTERVAL_JOIN),
    ],
    "dashboard": [
        Case("csv", "Dashboard, CSV", DASHBOARD, queries.DASHBOARD),
        Case("jsonl", "Dashboard, JSON Lines", replace(DASHBOARD, format="jsonl"), queries.DASHBOARD),
        _varied("binary", "Dashboard, .weir", replace(DASHBOARD, format="weir"), queries.DASHBOARD),
    ],
    "yahoo": [Case("jsonl", "Yahoo, JSON Lines", Generated("yahoo", format="jsonl", rate=10_000), queries.YAHOO)],
    "nexmark": [
        Case("q5", "Nexmark q5, CSV", Generated("nexmark-q5"), queries.NEXMARK_Q5),
        Case("q7", "Nexmark q7, CSV", Generated("nexmark-q7"), queries.NEXMARK_Q7),
        Case("q8", "Nexmark q8, CSV", Generated("nexmark-q8", rate=250_000), queries.NEXMARK_Q8),
    ],
    "size": [
        _varied("short", "Paid orders, 40 s of input", replace(ORDERS, seconds=40)),
        _varied("long", "Paid orders, 400 s of input", replace(ORDERS, seconds=400)),
    ],
    "every-row": [
        _varied("few-rows", "Slide of one row, length 100 rows", _MILLION_ORDERS, queries.every_row_by_count(100)),
        _varied(
            "many-rows", "Slide of one row, length 100,000 rows", _MILLION_ORDERS, queries.every_row_by_count(100_000)
        ),
        _varied("short-time", "Slide of one row, length 10 ms", _MILLION_ORDERS, queries.every_row_by_time(10)),
        _varied("long-time", "Slide of one row, length 10 s", _MILLION_ORDERS, queries.every_row_by_time(10_000)),
    ],
    "bounded": [
        _varied("hot-key", "One key, every pair written", Pairs(5000, 1, one_key=True), queries.PAIRS),
        _varied("sparse", "One-off keys, sparse partner", Pairs(4_000_000, 1000, one_key=False), queries.PAIRS),
    ],
    "checkpoints": [
        _varied("off", "Paid orders, long, no checkpoints", _LONG_ORDERS),
        replace(
            _varied("on", "Paid orders, long, a checkpoint each second", _LONG_ORDERS),
            settings=("checkpoint.every=1s",),
            has_checkpoints=True,
        ),
    ],
    "listen": [
        _varied("off", "Paid orders, long, not listening", _LONG_ORDERS),
        replace(_varied("on", "Paid orders, long, scraped each second", _LONG_ORDERS), is_scraped=True),
    ],
}
