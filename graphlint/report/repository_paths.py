"""Makes paths relative to the repository, as GitHub requires in annotations and SARIF."""

import os
from pathlib import Path


def find_checkout_root() -> Path:
    """Return the nearest directory that contains `.git` or is `GITHUB_WORKSPACE`, else the working directory."""
    working_directory = Path.cwd()
    workspace = os.environ.get("GITHUB_WORKSPACE")
    workspace_root = Path(workspace).resolve() if workspace else None
    for directory in (working_directory, *working_directory.parents):
        if directory == workspace_root or os.path.lexists(directory / ".git"):
            return directory
    return working_directory


def make_relative(path: str, root: Path) -> str:
    """Return `path` relative to `root`, or unchanged if it lies outside `root`."""
    absolute_path = Path(os.path.abspath(path))
    return absolute_path.relative_to(root).as_posix() if absolute_path.is_relative_to(root) else path
