"""The project's goals, and whether a run met them."""

from collections.abc import Callable
from dataclasses import dataclass

from . import flink, state
from .cases import GROUPS, ORDERS
from .results import Results, Spread
from .text import MIB, table, with_spread

Measure = Callable[[Results], Spread]

_CSV = "paid-orders/csv"
_LAG_60 = "paid-orders/lag-60s"
_DATASTREAM = "flink/paid-orders/datastream"
_EVERY_ROW_BY_COUNT = ("every-row/many-rows", "every-row/few-rows")
_EVERY_ROW_BY_TIME = ("every-row/long-time", "every-row/short-time")


@dataclass(frozen=True)
class Goal:
    title: str
    #: The series that it rests on are those under these names.
    rests_on: tuple[str, ...]
    measure: Measure
    target: float
    is_upper_bound: bool = False
    unit: str = "×"
    #: A lower target, below which the design itself would be in question.
    floor: float | None = None

    def is_within(self, value: float, bound: float) -> bool:
        return value <= bound if self.is_upper_bound else value >= bound

    def verdict(self, results: Results, found: Spread) -> str:
        if not all(is_right for name, is_right in results.answers.items() if name.startswith(self.rests_on)):
            return "**wrong answer**"
        if self.is_within(found.median, self.target):
            always = self.is_within(found.lowest, self.target) and self.is_within(found.highest, self.target)
            return "met" if always else "met, not in every round"
        if self.floor is not None and self.is_within(found.median, self.floor):
            return "**missed**, floor met"
        return "**missed**"


def _speed(title: str, name: str, against: str, target: float, floor: float | None = None) -> Goal:
    return Goal(title, (name, against), lambda results: results.ratio(against, name), target, floor=floor)


def _at_most(title: str, name: str, against: str, measure: str, target: float) -> Goal:
    return Goal(title, (name, against), lambda results: results.ratio(name, against, measure), target, True)


def _level(title: str, name: str, measure: str, target: float, unit: str, divisor: float = 1) -> Goal:
    def worst(results: Results) -> Spread:
        return Spread.of([max(results.series[name][measure]) / divisor])

    return Goal(title, (name,), worst, target, True, unit)


def _count(title: str, name: str, measure: str, target: float) -> Goal:
    return Goal(title, (name,), lambda results: results.spread(name, measure), target, unit="")


def _against_datastream(results: Results) -> Spread:
    return flink.speed_up(results, _DATASTREAM)


def _bytes_for_each_held_row(results: Results) -> Spread:
    held_rows = results.median(_LAG_60, "rows") / ORDERS.seconds * (60 + 10)
    return Spread.of([size / held_rows for size in results.series[_LAG_60]["state_bytes"]])


def _resident_beyond_state(results: Results) -> Spread:
    run = results.series[_LAG_60]
    return Spread.of([(rss - 1.25 * held) / MIB for rss, held in zip(run["rss_bytes"], run["state_bytes"])])


def _prediction_goal(keys: str) -> Goal:
    def worst_error(results: Results) -> Spread:
        points = [state.point_name(keys, lag, ratio) for lag in state.LAGS_S for ratio in state.GRIDS[keys][1]]
        shares = [results.median(it, "predicted_bytes") / results.median(it, "state_bytes") for it in points]
        return Spread.of([100 * max(abs(share - 1) for share in shares)])

    return Goal(f"Worst error of the predicted state, {keys}", ("state",), worst_error, 10, True, "%")


def _state_at_ratio_100(results: Results) -> Spread:
    def at(lag: int, ratio: int) -> float:
        return results.median(state.point_name("uniform", lag, ratio), "state_bytes")

    return Spread.of([max(at(lag, 100) / at(lag, 1) for lag in state.LAGS_S)])


GOALS = [
    _speed("Paid orders, CSV: speed against DuckDB", _CSV, f"{_CSV}/duckdb", 6, floor=3),
    Goal("Paid orders, CSV: speed against Flink DataStream", (_DATASTREAM,), _against_datastream, 40),
    *(
        _speed(f"{case.title}: speed against DuckDB", name, f"{name}/duckdb", 2)
        for group, cases in GROUPS.items()
        for case in cases
        if case.races and (name := f"{group}/{case.name}") != _CSV
    ),
    _speed("Speed of a shard on each core against one shard", _CSV, "paid-orders/one-shard", 1.6, floor=1.4),
    _speed("Speed at window ratio 100 against ratio 2", "paid-orders/slide-100ms", _CSV, 0.6, floor=0.3),
    _speed("Speed at lag 60 s against lag 10 s", _LAG_60, _CSV, 0.7, floor=0.5),
    _speed("Speed with Zipf keys against uniform keys", "paid-orders/zipf", _CSV, 0.7),
    _at_most("Time for ten times the input", "size/long", "size/short", "seconds", 11),
    _at_most("Resident memory for ten times the input", "size/long", "size/short", "rss_bytes", 1.1),
    _at_most("Slide of one row: time at 100,000 rows against 100", *_EVERY_ROW_BY_COUNT, "seconds", 1.25),
    _at_most("Slide of one row: time at 10 s against 10 ms", *_EVERY_ROW_BY_TIME, "seconds", 1.25),
    _at_most("Size of paid orders as .weir against CSV", "paid-orders/binary", _CSV, "input_bytes", 0.5),
    Goal("State for each held row, lag 60 s", (_LAG_60,), _bytes_for_each_held_row, 32, True, " bytes", floor=48),
    Goal("Resident memory less 1.25 × state, lag 60 s", (_LAG_60,), _resident_beyond_state, 48, True, " MiB"),
    _level("Resident memory, 5,000 × 5,000 rows on one key", "bounded/hot-key", "rss_bytes", 64, " MiB", MIB),
    _level("Resident memory, 4M one-off keys and a sparse partner", "bounded/sparse", "rss_bytes", 64, " MiB", MIB),
    _level("Rows held by the dashboard, which joins no streams", "dashboard/csv", "state_rows", 0, ""),
    Goal("State at ratio 100 against ratio 1, worst lag", ("state",), _state_at_ratio_100, 1.15, True),
    *(_prediction_goal(keys) for keys in state.GRIDS),
    _at_most("Inline p99.9 against the empty operation's", "latency/inline", "latency/empty", "p99.9_ns", 2),
    _at_most("Inline p99.99 with 20 times the state", "latency/inline", "latency/inline-small", "p99.99_ns", 2),
    _at_most("One spinning shard's p50 against the bare ring's", "latency/shard", "latency/ring", "p50_ns", 3),
    _at_most("One spinning shard's p99 against the bare ring's", "latency/shard", "latency/ring", "p99_ns", 3),
    _at_most("Time with a checkpoint each second against none", "checkpoints/on", "checkpoints/off", "seconds", 1.15),
    _count("Checkpoints in that run, besides the first and the last", "checkpoints/on", "checkpoints", 5),
    _at_most("Time with `--listen`, scraped each second, against none", "listen/on", "listen/off", "seconds", 1.03),
    _count("Scrapes in that run", "listen/on", "scrapes", 5),
    _speed("Speed with a cache prewarmed from Redis against a file table", "lookups/warm-redis", "lookups/file", 0.5),
    _speed("Speed with a cache prewarmed from SQLite against a file table", "lookups/warm-sqlite", "lookups/file", 0.5),
    _speed("Speed of a cold cache, 1 ms away, against one key at a time", "lookups/cold", "lookups/cold-single", 10),
]


def goals_table(results: Results, with_unmeasured: bool = True) -> str:
    rows = []
    for goal in GOALS:
        target = f"{'≤' if goal.is_upper_bound else '≥'} {goal.target:g}{goal.unit}"
        if goal.floor is not None:
            target += f" (floor {goal.floor:g}{goal.unit})"
        try:
            found = goal.measure(results)
            rows.append([goal.title, target, with_spread(found, goal.unit), goal.verdict(results, found)])
        except KeyError:
            if with_unmeasured:
                rows.append([goal.title, target, "", "not measured"])
    return table(["Measure", "Goal", "Found", "Verdict"], rows)
