"""The pytest plugin. pytest imports it on every run, so the collection code is in `pytest_collection`."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import pytest

import graphlint

# pytest evaluates the annotations of a fixture, but not the value of an alias, which would import the model.
type GraphLoader = Callable[..., graphlint.Workflow]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("graphlint")
    group.addoption("--graphlint", action="store_true", help="Collect workflow graphs as tests.")
    group.addoption("--graphlint-runs", type=int, metavar="N", help="Number of random runs of each graph.")
    group.addoption("--graphlint-seed", type=int, default=0, metavar="S", help="Seed of the random runs.")
    group.addoption("--graphlint-config", metavar="FILE", help="Use the graphlint settings in FILE, and no others.")


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("graphlint"):
        # pytest reads every attribute of a plugin module, which would resolve a lazy import.
        collection = import_module("graphlint.pytest_collection")
        config.addinivalue_line("markers", "graphlint: a test generated from a workflow graph")
        config.pluginmanager.register(collection.GraphCollector(config, get_keywords), "graphlint-collector")


def get_keywords(config: pytest.Config) -> dict[str, Any]:
    """Return the API keywords of this pytest run. A module that pytest loaded is a plugin if it has a hook."""
    modules = (plugin for _, plugin in config.pluginmanager.list_name_plugin() if isinstance(plugin, ModuleType))
    settings_path = config.getoption("graphlint_config")
    return {
        "plugins": [module for module in modules if any(map(_is_graphlint_hook, vars(module).values()))],
        "config": settings_path and config.invocation_params.dir / settings_path,
    }


def _is_graphlint_hook(value: object) -> bool:
    return isinstance(value, FunctionType) and hasattr(value, "graphlint_impl")


@pytest.fixture
def load_graph(request: pytest.FixtureRequest) -> GraphLoader:
    """`graphlint.load`, with a path relative to the directory of the test or to pytest's root directory."""

    def load_workflow(path: str | Path, name: str | None = None, **keywords: Any) -> graphlint.Workflow:
        sibling_path = request.path.parent / path
        resolved_path = sibling_path if sibling_path.exists() else request.config.rootpath / path
        return graphlint.load(resolved_path, name, **(get_keywords(request.config) | keywords))

    return load_workflow
