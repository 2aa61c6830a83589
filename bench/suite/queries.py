"""Each workload's query as DuckDB runs it best, with weir's where `weir gen` does not write it."""

from dataclasses import dataclass

LENGTH_MS = 10_000


@dataclass(frozen=True)
class Query:
    #: Over views that have the names of the pipeline's inputs.
    sql: str
    #: The joins, window and output for weir. Empty: those of the generated pipeline.
    pipeline: str = ""
    #: Inputs of the generated pipeline that it does not read.
    without: tuple[str, ...] = ()
    #: The result's columns in a form that is equal, as text, in equal answers.
    comparable: str = "*"


def _spread_over_windows(panes: str, slide_ms: int) -> str:
    """`panes` has (earliest, latest, label, n, total): the windows that hold both panes get its sums."""
    return f"""
        WITH panes(earliest, latest, label, n, total) AS ({panes})
        SELECT w * {slide_ms}, w * {slide_ms} + {LENGTH_MS}, label, sum(n), sum(total)
        FROM (SELECT *, unnest(range(latest - {LENGTH_MS // slide_ms - 1}, earliest + 1)) AS w FROM panes)
        GROUP BY w, label"""


def paid_orders(slide_ms: int = 5000) -> Query:
    panes = f"""
        SELECT least(a, b), greatest(a, b), method, n, total FROM (
            SELECT o.eventTime // {slide_ms} AS a, p.eventTime // {slide_ms} AS b, method,
                   count(*) AS n, sum(amount) AS total
            FROM orders o JOIN payments p USING (orderId) GROUP BY ALL)"""
    return Query(_spread_over_windows(panes, slide_ms))


def _by_order_pane(label: str, joined: str) -> str:
    panes = f"""
        SELECT pane, pane, {label}, count(*), sum(amount)
        FROM (SELECT o.eventTime // 5000 AS pane, {label}, amount FROM {joined}) GROUP BY pane, {label}"""
    return _spread_over_windows(panes, 5000)


# Left to itself, DuckDB cannot tell the sizes of the files and builds its hash table from the orders.
DASHBOARD = Query(
    "SET disabled_optimizers = 'join_order,build_side_probe_side';"
    + _by_order_pane("userLevel", "orders o JOIN users USING (userId)")
)

_PAYMENTS_JOIN = """
[window]
length = "10s"
slide = "5s"

[[join]]
with = "payments"
on = "orders.orderId = payments.orderId"
"""

INTERVAL_JOIN = Query(
    _by_order_pane(
        "method", "orders o JOIN payments p ON o.orderId = p.orderId AND p.eventTime - o.eventTime BETWEEN 0 AND 2000"
    ),
    _PAYMENTS_JOIN
    + """within = ["0s", "2s"]

[[output]]
name = "paid"
group_by = ["method"]
aggregate = ["count(*) as orderCount", "sum(amount) as totalAmount"]
""",
)

# One join serves both windows of an order, because no order has two payments.
LEFT_JOIN = Query(
    f"""
    SELECT start, orderId, amount, CASE WHEN paidAt >= start AND paidAt < start + {LENGTH_MS} THEN method END
    FROM (SELECT orderId, amount, method, p.eventTime AS paidAt, o.eventTime // 5000 * 5000 - unnest([0, 5000]) AS start
          FROM orders o LEFT JOIN payments p USING (orderId))""",
    _PAYMENTS_JOIN
    + """kind = "left"

[[output]]
name = "rows"
select = ["windowStart", "orders.orderId", "amount", "method"]
emit = "per_window"
""",
)

YAHOO = Query(
    """
    SELECT w * 10000, w * 10000 + 10000, campaign_id, sum(n)
    FROM (SELECT event_time // 10000 AS w, ad_id, count(*) AS n FROM events WHERE event_type = 'view' GROUP BY ALL)
    JOIN ads USING (ad_id) GROUP BY w, campaign_id"""
)

NEXMARK_Q5 = Query(
    """
    WITH panes AS (SELECT dateTime // 2000 AS pane, auction, count(*) AS n FROM bids GROUP BY ALL),
    counts AS MATERIALIZED (
        SELECT w, auction, sum(n)::BIGINT AS num FROM (SELECT *, pane - unnest([0, 1, 2, 3, 4]) AS w FROM panes)
        GROUP BY ALL)
    SELECT w * 2000, w * 2000 + 10000, auction, num
    FROM counts JOIN (SELECT w, max(num) AS num FROM counts GROUP BY w) USING (w, num)"""
)

NEXMARK_Q7 = Query(
    """
    WITH windowed AS MATERIALIZED (SELECT dateTime // 10000 AS w, auction, price, bidder, dateTime FROM bids)
    SELECT auction, price, bidder, dateTime
    FROM windowed JOIN (SELECT w, max(price) AS price FROM windowed GROUP BY w) USING (w, price)"""
)

NEXMARK_Q8 = Query(
    """
    SELECT id, name, w * 10000 FROM (SELECT id, name, dateTime // 10000 AS w FROM persons)
    SEMI JOIN (SELECT seller AS id, dateTime // 10000 AS w FROM auctions) USING (id, w)"""
)

PAIRS = Query(
    "SELECT l.n, r.n FROM l JOIN r ON l.key = r.key AND l.time // 10000 = r.time // 10000",
    """
[[join]]
with = "r"
on = "l.key = r.key"

[window]
length = "10s"

[[output]]
name = "pairs"
select = ["l.n as a", "r.n as b"]
""",
)


def _every_row(length: str, framed: str) -> Query:
    """`framed` adds the number of its window's first row to each numbered row."""
    sql = f"""
        SET preserve_insertion_order = true;
        CREATE TABLE arrived AS SELECT eventTime, amount FROM orders;
        CREATE TABLE numbered AS SELECT *, row_number() OVER (ORDER BY eventTime, rowid) AS k FROM arrived;
        WITH moving AS (
            SELECT start, k, k + 1 - start AS n, sum(amount) OVER w AS total, min(amount) OVER w AS lo,
                   max(amount) OVER w AS hi
            FROM ({framed}) WINDOW w AS (ORDER BY k ROWS k - start PRECEDING))
        SELECT start, k, n, total, total / n AS mean, lo, hi FROM moving"""
    pipeline = f"""
[window]
length = {length}
slide = 1

[[output]]
name = "moving"
aggregate = ["count(*) as n", "sum(amount) as total", "avg(amount) as mean", "min(amount) as lo", "max(amount) as hi"]
"""
    # A mean may differ in its last digit, so it is compared as the cents that it stands for.
    return Query(sql, pipeline, ("users",), "* REPLACE (round(mean::DOUBLE * n::BIGINT * 100)::BIGINT AS mean)")


def every_row_by_count(rows: int) -> Query:
    return _every_row(str(rows), f"SELECT *, greatest(1, k - {rows - 1}) AS start FROM numbered")


def every_row_by_time(ms: int) -> Query:
    framed = f"""
        SELECT numbered.*, start FROM numbered
        ASOF JOIN (SELECT eventTime AS since, min(k) AS start FROM numbered GROUP BY since)
        ON eventTime - {ms} < since"""
    return _every_row(f'"{ms}ms"', framed)
