"""Asks a running weir for its metrics and status once a second, as Prometheus and an open status page do."""

import http.client
import socket
import threading

_HOST = "127.0.0.1"
_RETRY_SECONDS = 0.05


class Scraper:
    """Scrapes for the length of a `with` block."""

    def __init__(self) -> None:
        with socket.socket() as probe:
            probe.bind((_HOST, 0))
            self._port: int = probe.getsockname()[1]
        #: For `--listen`.
        self.address = f"{_HOST}:{self._port}"
        self.scrapes = 0
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> "Scraper":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._done.wait(1 if self.scrapes else _RETRY_SECONDS):
            if self._answers("/metrics") and self._answers("/status.json"):
                self.scrapes += 1

    def _answers(self, route: str) -> bool:
        connection = http.client.HTTPConnection(_HOST, self._port, timeout=5)
        try:
            connection.request("GET", route)
            response = connection.getresponse()
            return bool(response.read()) and response.status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()
