"""Inputs and commands that the tests of this package share."""

import json
import os
import subprocess
import sys

import graphlint

COMMAND = [sys.executable, "-m", "graphlint"]
REGISTRY = json.dumps({"graphs": [{"name": "ship", "path": "ship.yaml"}]})


def run_git(*arguments, **keywords):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=environment, **keywords).stdout


def commit_all(directory="."):
    for arguments in (["init", "-q"], ["add", "--all"], ["commit", "-qm", "Change", "--allow-empty"]):
        run_git(*arguments, cwd=directory)


def list_graph_paths(*paths, **keywords):
    return [graph.path for graph in graphlint.check(paths or ".", **keywords).graphs]


def list_failures(*paths, **keywords):
    return [(finding.path, finding.rule) for finding in graphlint.check(paths or ".", **keywords).failing]
