"""State against lag and window ratio, measured and predicted, through `weir profile`."""

import csv

from .cases import BURSTY_ORDERS, ORDERS, SKEWED_ORDERS
from .harness import Harness
from .process import call
from .results import Results

LAGS_S = (1, 10, 60, 120)
RATIOS = (1, 2, 10, 100)
#: The skewed and bursty inputs get only the two ends of the ratios, to save time.
GRIDS = {"uniform": (ORDERS, RATIOS), "skewed": (SKEWED_ORDERS, (1, 100)), "bursty": (BURSTY_ORDERS, (1, 100))}

_MEASURES = {
    "state_bytes": "peak_state_bytes",
    "predicted_bytes": "predicted_state_bytes",
    "rss_bytes": "peak_rss_bytes",
    "state_rows": "peak_rows",
    "late_rows": "late_rows",
}


def point_name(keys: str, lag_s: int, ratio: int) -> str:
    return f"state/{keys}/lag-{lag_s}s/ratio-{ratio}"


def measure_state(harness: Harness, results: Results) -> None:
    table = harness.scratch / "profile.csv"
    for keys, (data, ratios) in GRIDS.items():
        table.unlink(missing_ok=True)
        grid = ["--lag", ",".join(f"{lag}s" for lag in LAGS_S), "--ratio", ",".join(map(str, ratios))]
        call([harness.weir, "profile", harness.store.folder(data) / "pipeline.toml", *grid, "--csv", table])
        for row in csv.DictReader(table.read_text().splitlines()):
            ratio = round(float(row["length_ms"]) / float(row["slide_ms"]))
            name = point_name(keys, round(float(row["lag_ms"]) / 1000), ratio)
            results.add(name, {measure: int(row[column]) for measure, column in _MEASURES.items()})
