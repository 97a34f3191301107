"""Sets up `.venv` and runs a command in it. It needs only Python.

python3 dev.py graphlint check corpus/examples
python3 dev.py pytest
"""

import compileall
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
EXTRAS = {"graphlint": "", "pytest": "[test]", "ruff": "[lint]", "mypy": "[test,lint]", "lint-imports": "[lint]"}


def install(extras):
    """Once for each state of `pyproject.toml`."""
    stamp, project = ENVIRONMENT / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if not stamp.exists() or stamp.read_bytes() != project:
        if not PROGRAMS.exists():
            venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        print(f"Installing graphlint{extras} in .venv", file=sys.stderr)
        pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.call([*pip, "--editable", f"{ROOT}{extras}"], stdout=sys.stderr):
            sys.exit("The installation failed.")
        # As pip does for an ordinary install, so that start-up is fast even where Python writes no bytecode.
        for package in ("graphlint", "rules", "schemas"):
            compileall.compile_dir(ROOT / package, quiet=1)
        stamp.write_bytes(project)


def main(command=None, *arguments):
    if command is None or sys.version_info < (3, 15):
        return __doc__ + "\nIt needs Python 3.15 or newer."
    install(EXTRAS.get(command, "[test,lint,bench]"))
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    return subprocess.call([PROGRAMS / command, *arguments])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
