import json

import pytest


@pytest.fixture
def compare(cli):
    """Run `compare` and return the changes, each with the name of its graph. Checks the exit code."""

    def run_compare(*arguments):
        exit_code, stdout, stderr = cli("compare", *arguments, "--format", "json")
        assert stderr == ""
        graphs = json.loads(stdout)["graphs"]
        changes = [{"graph": graph["name"], **change} for graph in graphs for change in graph["changes"]]
        assert exit_code == any(change["loosens"] for change in changes)
        return changes

    return run_compare


@pytest.fixture
def review(project, compare):
    """Compare the file sets `old_files` and `old_files | edited_files`, and return the messages that need review."""

    def list_review_messages(old_files, edited_files, *arguments):
        project({f"old/{name}": text for name, text in old_files.items()})
        project({f"new/{name}": text for name, text in (old_files | edited_files).items()})
        return [change["message"] for change in compare("old", "new", *arguments) if change["loosens"]]

    return list_review_messages
