"""`python -m benchmarks [SECTION...] [DIALECT...] [SEED]` prints the tables of `docs/performance.md`."""

import compileall
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from .measurement import DIALECTS, ROOT

SECTIONS = (
    "linters",
    "imports",
    "discovery",
    "proofs",
    "policies",
    "estimates",
    "random_runs",
    "audits",
    "editor",
    "growth",
    "shapes",
)


def main(arguments):
    if unknown := [word for word in arguments if word not in (*SECTIONS, *DIALECTS) and not word.isdigit()]:
        return f"{unknown[0]!r} is not one of {', '.join((*SECTIONS, *DIALECTS))}"
    dialects = [name for name in DIALECTS if name in arguments] or DIALECTS
    seed = next((int(word) for word in arguments if word.isdigit()), 0)
    # As pip does on installing, whether or not this Python writes bytecode by itself.
    for package in ("graphlint", "rules", "schemas"):
        compileall.compile_dir(ROOT / package, quiet=1)
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores, seed {seed}")
    for section in [name for name in SECTIONS if name in arguments] or SECTIONS:
        with tempfile.TemporaryDirectory() as directory:
            import_module(f"benchmarks.{section}").print_report(Path(directory), dialects, seed)
    return 0


sys.exit(main(sys.argv[1:]))
