"""The hardware and the source that a run measures."""

import os
import platform
import re
from pathlib import Path

from .process import ROOT, call


def keep_to_cores(count: int) -> None:
    """Every program started from now on inherits the same cores."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:count])


def describe(cores: int) -> dict[str, str]:
    cpu = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpu, re.MULTILINE)
    traits = [flag for flag in ("avx2", "avx512bw", "asimd") if re.search(rf"\b{flag}\b", cpu)]
    if re.search(r"\bhypervisor\b", cpu):
        traits.append("virtual machine")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "processor": ", ".join([model[1] if model else platform.machine(), *traits]),
        "cores": str(cores),
        "memory": f"{memory / 2**30:.0f} GiB",
        "system": f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release().split('-')[0]}",
    }


def describe_build(weir: Path) -> str:
    """The program's version, with its compiler and commit if it was built in this checkout."""
    facts = [call([weir, "--version"]).strip()]
    build = weir.parent.parent
    for settings in sorted(build.glob("CMakeFiles/*/CMakeCXXCompiler.cmake"))[-1:]:
        compiler = re.findall(r'set\(CMAKE_CXX_COMPILER_(?:ID|VERSION) "(.*)"', settings.read_text())
        build_type = re.findall(r"CMAKE_BUILD_TYPE:\w+=(.*)", (build / "CMakeCache.txt").read_text())
        facts.append(" ".join(compiler + build_type))
    if weir.is_relative_to(ROOT) and (ROOT / ".git").exists():
        is_changed = call(["git", "status", "--porcelain", "engine", "tools"], ROOT)
        commit = call(["git", "rev-parse", "--short", "HEAD"], ROOT).strip()
        facts.append(f"{commit} with changes" if is_changed else commit)
    return ", ".join(facts)
