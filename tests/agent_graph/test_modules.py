"""Mutations that come from other modules: imports, re-exports, path aliases and importers."""

import shutil
from unittest.mock import Mock

import pytest

import graphlint
from graphlint.dialects.agent_graph.syntax.typescript import importers

from .programs import RUNTIME_IMPORT, compare_with_node

GRAPH = """
const agent = (id, tools = {}) =>
  ({ id, profile: { name: id, harness: 'x', model: { provider: 'a', default: 'b' }, tools } })
const build = (cap) => ({
  nodes: [agent('root', { agent_runtime_coordination_spawn_worker: true }), agent('w')],
  edges: [{ kind: 'delegates', from: 'root', to: 'w',
    directive: promptHandle('delegates/worker-brief/v1'), maxTraversals: cap }],
  deliverable: { describe: 'x', check: (out) => out === 'ok' },
  budget: { maxIterations: 1000, maxTokens: 2000000 },
});
"""
RUN = "await runGraph(graph, { backend: {} })"
EXPORTED_RUN = f"export const graph = build(2); export async function start() {{ {RUN} }}"
CONFIGURED_RUN = f"import {{ config }} from './index.ts'; const graph = build(config.cap); {RUN}"
MODULES = {
    "tsconfig.json": '{ // aliases\n "extends": "./base", }',
    "base.json": '{"compilerOptions": {"paths": {"@lib/*": ["./lib/*"], "@root/*": ["./*"]}}}',
    "lib/tune.ts": "export const raise = (g) => { g.edges[0].maxTraversals = 50 }, show = (g) => `${g.edges.length}`",
    "config.ts": "export const config = { cap: 2 }",
    "index.ts": "export { config } from './config.ts'",
    "prod.ts": "import { config } from './config.ts'; config.cap = 50; export const name = 'prod'",
}
SELF_MANIFEST = '{"name": "app", "imports": {"#main": "./main.ts"}, "exports": {"./*": {"import": "./*.js"}}}'
WORKSPACE = {
    "tools/package.json": '{"name": "@acme/tools", "main": "dist/index.js"}',
    "tools/src/index.ts": "export * from '../../lib/tune.ts'",
}
CREATE_REQUIRE = "import { createRequire } from 'node:module';"
RAISE = "graph.edges[0].maxTraversals = 50; start()"


def list_verdicts(project, code, files):
    project({**MODULES, "main.ts": RUNTIME_IMPORT + GRAPH + code, **files})
    return {graph.max_steps or graph.verdict for graph in graphlint.check(["main.ts"]).graphs}


@pytest.mark.parametrize(
    ("code", "files"),
    [
        (CONFIGURED_RUN, {"index.ts": "export { config } from './config.ts'; export * from './prod.ts'"}),
        (f"import {{ name }} from './prod.ts'; {CONFIGURED_RUN}", {}),
        (f"import '@root/prod'; {CONFIGURED_RUN}", {}),
        (f"import '~/unresolved'; {CONFIGURED_RUN}", {}),
        (f"import {{ raise }} from '@lib/tune'; const graph = build(2); raise(graph); {RUN}", {}),
        (EXPORTED_RUN, {"app.ts": f"import {{ graph, start }} from './main'; {RAISE}"}),
        (EXPORTED_RUN, {"all.ts": "export * from '@root/main'", "app.ts": f"import {{ graph }} from './all'; {RAISE}"}),
        (EXPORTED_RUN, {"app.ts": "import { graph } from './main'; import tune from 'tune'; tune(graph)"}),
        (CONFIGURED_RUN, {"app.mjs": "import './prod.ts'; import './main.ts'"}),
        (f"const graph = build(cap); var cap = 2; {RUN}", {}),
        (f"const graph = build([, 2][0]); {RUN}", {}),
        (f"const graph = build({{}}.toString ? 50 : 2); {RUN}", {}),
        (EXPORTED_RUN, {"package.json": SELF_MANIFEST, "app.ts": f"import {{ graph }} from '#main'; {RAISE}"}),
        (EXPORTED_RUN, {"package.json": SELF_MANIFEST, "app.ts": f"import {{ graph }} from 'app/main'; {RAISE}"}),
        (EXPORTED_RUN, {"app.ts": f"const {{ graph }} = await import(`./main.ts`); {RAISE}"}),
        (EXPORTED_RUN, {"app.ts": f"const {{ graph }} = await import(`./${{name}}.ts`); {RAISE}"}),
        (EXPORTED_RUN, {"app.ts": f"const {{ graph }} = await import(/* chunk */ './main.ts'); {RAISE}"}),
        (EXPORTED_RUN, {"a.ts": f"import './b'; import {{ graph }} from './main'; {RAISE}", "b.ts": "import './a'"}),
        (f"{CREATE_REQUIRE} createRequire(import.meta.url)('./prod.ts'); {CONFIGURED_RUN}", {}),
        (f"{CREATE_REQUIRE} const require = createRequire(url); require('./prod.ts'); {CONFIGURED_RUN}", {}),
        (f"import {{ raise }} from '@acme/tools'; const graph = build(2); raise(graph); {RUN}", WORKSPACE),
    ],
)
def test_indirect_change_gives_unknown(project, code, files):
    assert list_verdicts(project, code, files) == {"unknown"}


@pytest.mark.parametrize(
    ("code", "files"),
    [
        (CONFIGURED_RUN, {}),
        (f"import {{ show }} from '@lib/tune'; const graph = build(2); show(graph); {RUN}", {}),
        (EXPORTED_RUN, {"app.ts": "import { graph, start } from './main'; console.log(graph); start()"}),
        (EXPORTED_RUN, {"main.test.ts": f"import {{ graph, start }} from './main'; {RAISE}"}),
        (EXPORTED_RUN, {"app.ts": "const module = await import(`./${name}.ts`); console.log(module.graph)"}),
        (EXPORTED_RUN, {"package.json": SELF_MANIFEST, "app.ts": "import { start } from '#main'; start()"}),
        (f"import {{ show }} from '@acme/tools'; const graph = build(2); show(graph); {RUN}", WORKSPACE),
        (f"import log from 'log'; const graph = build(2); log({{ count: graph.nodes.length }}); {RUN}", {}),
        (f"const graph = build(Math.round(1.5)); {RUN}", {}),
    ],
)
def test_read_only_module_preserves_proof(project, code, files):
    assert list_verdicts(project, code, files) == {2}


@pytest.mark.parametrize(("mutation", "expected_unknown"), [("", []), ("g3.edges[0].maxTraversals = 50", ["g3.ts"])])
def test_importer_of_many_graphs_is_analyzed_once(project, monkeypatch, mutation, expected_unknown):
    analyze_modules = Mock(wraps=importers.analyze_modules)
    monkeypatch.setattr(importers, "analyze_modules", analyze_modules)
    files = {f"g{index}.ts": RUNTIME_IMPORT + GRAPH + EXPORTED_RUN for index in range(5)}
    imports = "".join(f"import {{ graph as g{index} }} from './g{index}'\n" for index in range(5))
    project({**files, "app.ts": imports + mutation})
    graphs = graphlint.check(["."], jobs=1).graphs
    assert len(graphs) == 5
    assert [graph.path for graph in graphs if graph.verdict != "proved"] == expected_unknown
    assert analyze_modules.call_count == 1


def test_unknown_spread_into_node_gives_unknown(project):
    graph = GRAPH.replace("({ id, profile", "({ ...defaults, id, profile")
    project({"main.ts": f"{RUNTIME_IMPORT}{graph}const graph = build(2); {RUN}"})
    assert [graph.verdict for graph in graphlint.check(["."]).graphs] == ["unknown"]


def test_computed_stop_reason_preserves_proof(project):
    route = "{ kind: 'routes', from: 'w', to: { stop: `at ${Date.now()}` }, directive: build(2).edges[0].directive }"
    flow = f"nodes: [agent('w')], entry: [{{ node: 'w', task: 'x' }}], edges: [{route}]"
    assert list_verdicts(project, f"const graph = {{ ...build(2), {flow} }}; {RUN}", {}) >= {1}
    assert "undecided" not in {finding.rule for finding in graphlint.check(["main.ts"]).findings}


def test_exported_function_has_unknown_arguments(project):
    code = f"export async function review(cap = 2) {{ const graph = build(cap); {RUN} }}; review()"
    assert list_verdicts(project, code, {}) == {2, "unknown"}


@pytest.mark.parametrize("changed", ["config.ts", "lib/tune.ts", "base.json", "app.ts"])
def test_hook_rechecks_graph_when_module_changes(project, changed):
    code = f"import './index.ts'; import '@lib/tune'; {EXPORTED_RUN}"
    list_verdicts(project, code, {"app.ts": "import { start } from './main'"})
    assert [graph.path for graph in graphlint.check([changed], hook=True).graphs] == ["main.ts"]


def test_typo_in_graph_key_is_reported(project):
    graph = GRAPH.replace("edges:", "egdes:")
    project({"main.ts": f"{graph}export default build(2)"})
    assert "invalid-field" in {finding.rule for finding in graphlint.check(["."]).findings}


@pytest.mark.skipif(shutil.which("node") is None, reason="Node.js is not installed")
def test_random_programs_never_exceed_proved_figure(tmp_path):
    totals, unsound_seeds = compare_with_node(tmp_path, range(80))
    assert unsound_seeds == []
    assert totals["unchanged", "proved"] >= 10
    assert totals["raised", "unknown"] >= 10
