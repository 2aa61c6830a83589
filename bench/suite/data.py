"""Makes the inputs, and keeps them for the next run."""

import hashlib
import os
import shutil
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .process import ROOT, call, say
from .queries import Query


@dataclass(frozen=True)
class Generated:
    """What `weir gen` writes."""

    workload: str
    seconds: int = 200
    format: str = "csv"
    options: tuple[str, ...] = ()
    rate: int = 25_000


@dataclass(frozen=True)
class Pairs:
    """Two streams: `l` with a row in each millisecond, and `r` with one in every `sparseness` of them."""

    rows: int
    sparseness: int
    one_key: bool


Data = Generated | Pairs


@dataclass(frozen=True)
class Input:
    name: str
    path: Path
    #: By field name, as a pipeline file spells them.
    types: dict[str, str]


def inputs_of(pipeline: Path) -> list[Input]:
    spec = tomllib.loads(pipeline.read_text())
    return [
        Input(entry["name"], pipeline.parent / entry["path"], dict(field.split(":") for field in entry["fields"]))
        for entry in spec["source"] + spec.get("table", [])
    ]


def pipeline_for(folder: Path, query: Query) -> Path:
    """The generated pipeline, or a file beside it that asks another query of its inputs."""
    generated = folder / "pipeline.toml"
    if not query.pipeline:
        return generated
    blocks = [
        block
        for block in generated.read_text().split("\n\n")
        if block.startswith(("[[source]]", "[[table]]", "[time]"))
        and not any(f'name = "{name}"' in block for name in query.without)
    ]
    path = folder / f"query-{hashlib.sha256(query.pipeline.encode()).hexdigest()[:8]}.toml"
    path.write_text("\n\n".join([*blocks, query.pipeline]))
    return path


class Store:
    def __init__(self, root: Path, weir: Path, scale: float) -> None:
        self._root = root
        self._weir = weir
        self._scale = scale
        patterns = ["tools/weir/commands/gen.cpp", "tools/weir/gen/*", "engine/io/binary/*"]
        sources = [Path(__file__), *(path for pattern in patterns for path in sorted(ROOT.glob(pattern)))]
        self._stamp = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()

    def folder(self, data: Data) -> Path:
        """Returns once the files are on disk and in the page cache, so that no run pays for either."""
        folder = self._root / self._name(data)
        stamp = folder / "stamp"
        if not stamp.exists() or stamp.read_text() != self._stamp:
            say(f"  making {folder.name}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            if isinstance(data, Generated):
                sizes = ["--rate", str(self._scaled(data.rate)), "--seconds", str(data.seconds)]
                call([self._weir, "gen", data.workload, folder, "--format", data.format, *sizes, *data.options])
            else:
                self._write_pairs(folder, data)
            stamp.write_text(self._stamp)
        _settle(entry.path for entry in inputs_of(folder / "pipeline.toml"))
        return folder

    def _scaled(self, count: int) -> int:
        return max(1, round(count * self._scale))

    def _name(self, data: Data) -> str:
        if isinstance(data, Pairs):
            return f"pairs-{self._scaled(data.rows)}-{data.sparseness}-{'one-key' if data.one_key else 'many-keys'}"
        options = [option.lstrip("-") for option in data.options]
        return "-".join([data.workload, f"{self._scaled(data.rate)}x{data.seconds}", data.format, *options])

    def _write_pairs(self, folder: Path, data: Pairs) -> None:
        sources = []
        for name, step in (("l", 1), ("r", data.sparseness)):
            with (folder / f"{name}.csv").open("w") as file:
                file.write("key,n,time\n")
                numbers = range(0, self._scaled(data.rows), step)
                file.writelines(f"K{0 if data.one_key else n},{n},{1_700_000_000_000 + n}\n" for n in numbers)
            fields = '["key:string", "n:int", "time:timestamp"]'
            sources.append(f'[[source]]\nname = "{name}"\npath = "{name}.csv"\nfields = {fields}\ntime = "time"')
        (folder / "pipeline.toml").write_text("\n\n".join(sources))


def _settle(paths: Iterable[Path]) -> None:
    buffer = bytearray(1 << 20)
    for path in paths:
        with path.open("rb", buffering=0) as file:
            os.fsync(file.fileno())
            while file.readinto(buffer):
                pass
