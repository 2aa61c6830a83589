"""Runs the C++ programs of bench/, which are built beside the weir program."""

import json
from pathlib import Path

from . import queries
from .cases import DASHBOARD, ORDERS
from .harness import Harness
from .process import SuiteError, call
from .results import Results

#: By group.
PROGRAMS = {"memory": "weir_bench_memory", "latency": "weir_bench_latency", "micro": "weir_bench_micro"}


def program_path(weir: Path, group: str) -> Path:
    return weir.with_name(PROGRAMS[group])


def measure_from_memory(harness: Harness, results: Results) -> None:
    for data, query in ((ORDERS, queries.paid_orders()), (DASHBOARD, queries.DASHBOARD)):
        folder = harness.store.folder(data)
        # The pushing thread takes one of the cores.
        arguments = [folder / "pipeline.toml", harness.scratch, max(1, harness.cores - 1), harness.rounds]
        for line in call([program_path(harness.weir, "memory"), *map(str, arguments)]).splitlines():
            measures = json.loads(line)
            name = f"memory/{data.workload}/{measures.pop('mode')}"
            harness.check(results, name, harness.scratch / measures.pop("answer"), folder, query)
            results.add(name, measures)


def measure_latency(harness: Harness, results: Results) -> None:
    held_rows = max(20_000, round(1_000_000 * harness.scale))
    for line in call([program_path(harness.weir, "latency"), str(held_rows), str(harness.rounds)]).splitlines():
        measures = json.loads(line)
        results.add(f"latency/{measures.pop('name')}", measures)


def measure_micro(harness: Harness, results: Results) -> None:
    options = [
        "--benchmark_format=json",
        "--benchmark_min_time=0.1",
        f"--benchmark_repetitions={harness.rounds}",
        "--benchmark_enable_random_interleaving=true",
    ]
    if harness.cores < 2:
        options.append("--benchmark_filter=-^Queue")
    runs = json.loads(call([program_path(harness.weir, "micro"), *options]))["benchmarks"]
    for run in sorted(runs, key=lambda run: int(run["family_index"])):
        if run.get("error_occurred"):
            raise SuiteError(f"{run['name']}: {run['error_message']}")
        if run["run_type"] == "iteration":
            measures = {"item_ns": round(1e9 / run["items_per_second"], 2)}
            if "item_bytes" in run:
                measures["item_bytes"] = round(run["item_bytes"], 1)
            results.add("micro/" + run["run_name"].removesuffix("/real_time"), measures)
