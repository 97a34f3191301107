import json

import pytest

import graphlint

from .reference_runner import PROJECT


@pytest.fixture
def load_json(project):
    """Loads JSON data as a file of a project that has an approved Story."""

    def load_data(data, **keywords):
        project({**PROJECT, "graph.json": json.dumps(data)})
        return graphlint.load("graph.json", **keywords)

    return load_data
