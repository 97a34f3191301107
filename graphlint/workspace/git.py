"""Read-only git queries that execute nothing that a repository's configuration names."""

import io
import os
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple
lazy import subprocess

SUBMODULE_MODE = "160000"
_ABSENT_MODE = "000000"
# git exports these to a hook. They describe the repository of the commit, and no other.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE")


class GitListing(NamedTuple):
    """Absolute paths. `untracked` omits ignored files; the repository lists hold nested repositories."""

    tracked: list[str]
    untracked: list[str]
    submodules: list[str]
    untracked_repositories: list[str]


class GitChange(NamedTuple):
    path: str  # absolute
    old_blob_id: str | None
    is_deleted: bool
    is_submodule: bool


def find_repository_root(directory: str) -> str | None:
    """Return the nearest directory at or above the absolute `directory` that has a `.git` entry."""
    while not os.path.lexists(os.path.join(directory, ".git")):
        directory, child = os.path.dirname(directory), directory
        if directory == child:
            return None
    return directory


def run_git(root: str | os.PathLike[str], *arguments: str, stdin: bytes = b"") -> bytes | None:
    """Return the output of a git command in the repository at `root`, or None if git is missing or fails.

    A read-only plumbing command can start a configured program in two ways: as the file system monitor, and as
    the transport that fetches an object missing from a partial clone. Both are disabled.
    """
    root = os.fspath(root)
    environment = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    # `git commit --all` stages into a temporary index.
    if "GIT_INDEX_FILE" in os.environ and root == find_repository_root(os.getcwd()):
        environment["GIT_INDEX_FILE"] = os.environ["GIT_INDEX_FILE"]
    environment |= {
        "GIT_ALLOW_PROTOCOL": "",
        "GIT_NO_LAZY_FETCH": "1",
        "GIT_OPTIONAL_LOCKS": "0",
        "GIT_CEILING_DIRECTORIES": os.path.dirname(root),
    }
    command = ["git", "-C", root, "--work-tree=.", "-c", "core.fsmonitor=", *arguments]
    try:
        process = subprocess.run(command, input=stdin, capture_output=True, env=environment, check=False)
    except OSError:
        return None
    return None if process.returncode else process.stdout


def list_files(root: str, directory: str) -> GitListing | None:
    """List the files below `directory`. Return None if git fails, or has no view of `directory`.

    That is the case if git ignores `directory` as a whole, or if its path goes through a symbolic link.
    """
    relative_directory = os.path.relpath(directory, root)
    if os.path.realpath(directory) != _join_path(os.path.realpath(root), relative_directory):
        return None
    if directory != root and run_git(root, "check-ignore", "--no-index", "--", f"./{relative_directory}"):
        return None
    flags = ("-z", "-t", "--stage", "--others", "--exclude-standard")
    output = run_git(root, "--literal-pathspecs", "ls-files", *flags, "--", relative_directory)
    # On a case-insensitive file system, a `directory` in the wrong case matches nothing.
    if not output:
        return None
    listing = GitListing([], [], [], [])
    for record in _split_records(output):
        # A record is "? PATH" if untracked, and "TAG MODE OBJECT STAGE<tab>PATH" if tracked.
        if record.startswith("? "):
            name = record.removeprefix("? ")
            paths = listing.untracked_repositories if name.endswith("/") else listing.untracked
        else:
            name = record.partition("\t")[2]
            paths = listing.submodules if record.startswith(SUBMODULE_MODE, 2) else listing.tracked
        paths.append(_join_path(root, name))
    return listing


def list_sparse_blobs(root: str) -> dict[str, str]:
    """Return the object id of each file that a sparse checkout omits, by its path relative to `root`."""
    blob_ids = {}
    for record in _split_records(run_git(root, "ls-files", "-z", "-t", "--stage") or b""):
        fields, _, name = record.partition("\t")
        if fields.startswith("S ") and not os.path.lexists(_join_path(root, name)):
            blob_ids[name] = fields.split()[2]
    return blob_ids


def list_changes(root: str, revision_range: tuple[str, str] | None) -> list[GitChange] | None:
    """List what the index changes in HEAD or, with `revision_range`, what its second revision changes in the first.

    Return None if git fails.
    """
    if revision_range:
        base = run_git(root, "merge-base", "--end-of-options", *revision_range)
        revisions = (base.decode().strip() if base else revision_range[0], revision_range[1])
        output = run_git(root, "diff-tree", "-r", "-z", "--ignore-submodules=none", "--end-of-options", *revisions)
    else:
        output = run_git(root, "diff-index", "--cached", "-z", "--ignore-submodules=none", "HEAD", "--")
        if output is None and run_git(root, "rev-list", "--all", "--max-count=1") == b"":
            return []  # the first commit replaces nothing
    if output is None:
        return None
    changes = []
    # A change is two records: ":OLD_MODE NEW_MODE OLD_OBJECT NEW_OBJECT STATUS" and "PATH".
    for header, name in batched(_split_records(output), 2, strict=True):
        old_mode, new_mode, old_object_id, _, status = header.removeprefix(":").split()
        has_old_blob = old_mode not in (_ABSENT_MODE, SUBMODULE_MODE)
        old_blob_id = old_object_id if has_old_blob else None
        changes.append(GitChange(_join_path(root, name), old_blob_id, status == "D", new_mode == SUBMODULE_MODE))
    return changes


def read_blobs(root: str | os.PathLike[str], object_ids: Sequence[str]) -> list[bytes] | None:
    """Return the content of each of `object_ids`, or None if one of them cannot be read."""
    output = run_git(root, "cat-file", "--batch", stdin="".join(f"{object_id}\n" for object_id in object_ids).encode())
    if output is None:
        return None
    stream, contents = io.BytesIO(output), []
    for _ in object_ids:
        size = stream.readline().split()[-1]  # of "OBJECT TYPE SIZE" or "OBJECT missing"
        if not size.isdigit():
            return None
        contents.append(stream.read(int(size)))
        stream.readline()
    return contents


def _split_records(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def _join_path(root: str, name: str) -> str:
    return os.path.normpath(f"{root.removesuffix(os.sep)}/{name}")
