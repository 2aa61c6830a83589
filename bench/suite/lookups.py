"""The dashboard with its users in a store: a warm cache against a file table, and batches against single keys."""

import csv
import shutil
import socket
import sqlite3
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from . import queries
from .cases import DASHBOARD, Case
from .harness import Harness
from .process import SuiteError
from .results import Results
from .throughput import run_weir

_HOST = "127.0.0.1"
_DELAY_SECONDS = 0.001
_START_SECONDS = 30

_WARM = Case("", "", replace(DASHBOARD, seconds=800), queries.DASHBOARD, races=False)
_COLD = replace(_WARM, data=replace(DASHBOARD, seconds=1, rate=5000))
CASES = [
    replace(_WARM, name="file", title="Dashboard, long, users in a file"),
    replace(_WARM, name="warm-redis", title="Dashboard, long, users prewarmed from Redis"),
    replace(_WARM, name="warm-sqlite", title="Dashboard, long, users prewarmed from SQLite"),
    replace(_COLD, name="cold", title="Dashboard, short, cold cache, Redis 1 ms away"),
    replace(_COLD, name="cold-single", title="Dashboard, short, cold cache, Redis 1 ms away, one key at a time"),
]


@contextmanager
def _redis_server(folder: Path) -> Iterator[int]:
    """Yields its port."""
    if shutil.which("redis-server") is None:
        raise SuiteError("redis-server is not on PATH. On Debian, install the package of that name.")
    with socket.create_server((_HOST, 0)) as probe:
        port: int = probe.getsockname()[1]
    command = ["redis-server", "--bind", _HOST, "--port", str(port), "--save", "", "--dir", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SuiteError(f"redis-server did not start on port {port}. Run the suite again.")
                time.sleep(0.02)
            yield port
        finally:
            server.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _forward(source: socket.socket, target: socket.socket, delay_seconds: float) -> None:
    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while data := source.recv(1 << 20):
            if delay_seconds:
                time.sleep(delay_seconds)
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


@contextmanager
def _delaying_proxy(server_port: int) -> Iterator[int]:
    """Yields a port that holds back all that is sent to the server. It serves one client at a time."""

    def serve(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as client, socket.create_connection((_HOST, server_port)) as server:
                    replies = threading.Thread(target=_forward, args=(server, client, 0), daemon=True)
                    replies.start()
                    _forward(client, server, _DELAY_SECONDS)
                    replies.join()

    with socket.create_server((_HOST, 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def _load_users(users: Path, redis_port: int, database: Path) -> None:
    with users.open(newline="") as file:
        _, *rows = csv.reader(file)
    database.unlink(missing_ok=True)
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("CREATE TABLE users (userId TEXT PRIMARY KEY, userName TEXT, userLevel TEXT)")
        connection.executemany("INSERT INTO users VALUES (?, ?, ?)", rows)
    commands = "".join(f"HSET user:{user} userName {name} userLevel {level}\r\n" for user, name, level in rows)
    with socket.create_connection((_HOST, redis_port)) as redis, redis.makefile("rb") as replies:
        redis.sendall(commands.encode())
        if not all(replies.readline().startswith(b":") for _ in rows):
            raise SuiteError("Redis did not take the users.")


def _settings(redis_port: int, delayed_port: int, database: Path) -> dict[str, tuple[str, ...]]:
    """By case."""

    def in_redis(port: int) -> tuple[str, ...]:
        return (f"lookup.url=redis://{_HOST}:{port}", 'lookup.key="user:{userId}"')

    prewarmed = ("cache.size=200000", "cache.prewarm=true")
    return {
        "file": (),
        "warm-redis": (*in_redis(redis_port), *prewarmed),
        "warm-sqlite": (f"lookup.url=sqlite:{database}", "lookup.table=users", *prewarmed),
        "cold": in_redis(delayed_port),
        "cold-single": (*in_redis(delayed_port), "lookup.batch=1"),
    }


def measure_lookups(harness: Harness, results: Results) -> None:
    folders = {data: harness.store.folder(data) for data in (_WARM.data, _COLD.data)}
    database = harness.scratch / "users.db"
    with _redis_server(harness.scratch) as redis_port, _delaying_proxy(redis_port) as delayed_port:
        # The users are the same for any number of orders.
        _load_users(folders[_COLD.data] / "users.csv", redis_port, database)
        settings = _settings(redis_port, delayed_port, database)
        for _ in range(harness.rounds):
            for case in CASES:
                keys = tuple(f"table.users.{setting}" for setting in settings[case.name])
                folder = folders[case.data]
                run_weir(harness, results, f"lookups/{case.name}", replace(case, settings=keys), folder, folder)
