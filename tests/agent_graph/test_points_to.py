"""The points-to analysis finds each mutation, escape and run, and read-only code preserves the verdict."""

import pytest

import graphlint

_PARTS = """
import { promptHandle } from '@tangle-network/agent-runtime/kernel'
const agent = (id, tools = {}) => ({
  id, profile: { name: id, harness: 'cli-base', model: { provider: 'acme', default: 'm' }, tools },
})
export const brief = promptHandle('delegates/worker-brief/v1')
export const rest = {
  nodes: [agent('lead', { agent_runtime_coordination_spawn_worker: true }), agent('coder')],
  deliverable: { describe: 'A patch', check: (out) => out.files.sort().length > 1 },
  budget: { maxIterations: 40, maxTokens: 90000 },
}
export const edge = (cap) => ({ kind: 'delegates', from: 'lead', to: 'coder', directive: brief, maxTraversals: cap })
"""
_HELPERS = {
    "parts.ts": _PARTS,
    "lib/index.ts": "export * from './soak'\nexport * from './start'",
    "lib/soak.ts": """
        import { raise } from './raise'
        export function soak(graph) { graph.edges.forEach(raise) }
        export const names = (graph) => graph.nodes.map((node) => node.id).sort()
        export const capped = (graph, cap) => ({ ...graph, edges: [{ ...graph.edges[0], maxTraversals: cap }] })
    """,
    "lib/raise.ts": "export const raise = (edge) => { edge.maxTraversals = 9 }\nexport default raise",
    "lib/start.ts": """
        import { runGraph } from '@tangle-network/agent-runtime/kernel'
        const go = (graph, options) => runGraph(graph, { backend, ...options })
        export const start = (graph, maxTurns) => go(graph, { maxTurns })
        export class Wider { constructor(private graph) {} run() { return go({ ...this.graph, edges: all() }, {}) } }
        export class Endless {
          constructor(private graph) {}
          run() { return runGraph(this.graph, { backend, maxTurns: 0 }) }
        }
    """,
    "patch.ts": "import { rest } from './parts'\nrest.nodes.pop()",
}
_START = """
import { type AgentGraph, runGraph } from '@tangle-network/agent-runtime/kernel'
import { brief, edge, rest } from './parts'
"""
_GRAPH = """
const graph: AgentGraph = {
  ...rest, edges: [{ kind: 'delegates', from: 'lead', to: 'coder', directive: brief, maxTraversals: 2 }],
}
"""
_RUN = "\nconst result = await runGraph(graph, { backend, maxTurns: 8 })\n"
_TRIAL = "const trial = (cap) => runGraph({ ...rest, edges: [edge(cap)] }, { backend });\n"


def check_source(project, text):
    """Return the verdicts, and the rules of the errors and warnings."""
    project({**_HELPERS, "graph.ts": _START + text})
    result = graphlint.check(["graph.ts"])
    assert not result.faults
    verdicts = [graph.max_steps if graph.verdict == "proved" else graph.verdict for graph in result.graphs]
    return sorted(verdicts, key=str), {finding.rule for finding in result.findings if finding.severity != "note"}


def split_cases(text):
    """Return one case for each line of `text`. `SET` stands for an assignment to the cap."""
    return text.strip().replace("SET", "maxTraversals = 9").splitlines()


_MUTATIONS = """
const apply = (value, edit) => edit?.(value); apply(graph, (it) => { it.edges[0].SET })
function raise(it) { it.edges[0].SET }; const same = raise; same(graph)
const steps = [(it) => { it.edges[0].SET }]; for (const step of steps) step(graph)
const modes = { long(it) { it.edges[0].SET }, short() {} }; modes[process.argv[2]](graph)
const setter = (key) => (it) => { it[key] = 9 }; graph.edges.map(setter('maxTraversals'))
function raise() { this.SET }; raise.call(graph.edges[0])
function raise(it) { it.SET }; raise.apply(null, graph.edges)
function raise(it) { it.SET }; raise.bind(null, graph.edges[0])()
function raise() { arguments[0].SET }; raise(graph.edges[0])
const raise = ({ edges: [first] } = graph) => { first.SET }; raise()
const byTarget = new Map(); byTarget.set('coder', graph.edges[0]); for (const [, it] of byTarget) it.SET
new Map(Object.entries({ a: graph.edges[0] })).forEach((it) => { it.SET })
const all = new Set(); all.add(graph); [...all][0].edges[0].SET
new WeakRef(graph).deref().edges[0].SET
Object.groupBy(graph.edges, (it) => it.kind).delegates[0].SET
Array.from(graph.edges, (it) => it)[0].SET
graph.edges.reduce((all, it) => ({ ...all, [it.to]: it }), {}).coder.SET
graph.edges.reduceRight((_, it) => it).SET
[[graph.edges]].flat(2)[0].SET
graph.edges.values().next().value.SET
const words = 'a b'.split(' '); words.push(graph); words[2].edges[0].SET
Promise.resolve(graph).then((it) => { it.edges[0].SET })
const [same] = await Promise.all([new Promise((done) => done(graph))]); same.edges[0].SET
function* each(it) { yield* it.edges }; for (const it of each(graph)) it.SET
const all = { *[Symbol.iterator]() { yield graph } }; for (const it of all) it.edges[0].SET
try { throw graph } catch (it) { it.edges[0].SET }
const box = { get first() { return graph.edges[0] } }; box.first.SET
const box = { set first(it) { it.SET } }; box.first = graph.edges[0]
const tag = (_, it) => { it.SET }; tag`${graph.edges[0]}`
class Box { constructor(readonly it) {} }; new Box(graph).it.edges[0].SET
abstract class Base { #it; constructor(it) { this.#it = it } go() { this.edit(this.#it) } }; \
    class Long extends Base { edit(it) { it.edges[0].SET } }; new Long(graph).go()
class Tools { static raise = (it) => { it.SET } }; Tools.raise(graph.edges[0])
function Box(it) { this.it = it }; Box.prototype.go = function () { this.it.SET }; new Box(graph.edges[0]).go()
namespace Tools { export function raise(it) { it.SET } }; Tools.raise(graph.edges[0])
[].push.call(graph.edges, extra)
graph.edges['push'](extra)
graph.edges[method](extra)
const add = graph.edges.push.bind(graph.edges); add(extra)
const { assign } = Object; assign(graph.edges[0], extra)
Reflect.apply(Array.prototype.unshift, graph.edges, [extra])
graph.edges.length = 0
for (graph.edges[0].maxTraversals of [9]) {}
globalThis.shared = graph; globalThis.shared.edges[0].SET
declare const store: Store; store.keep(graph); store.last().edges[0].SET
export function prepare(each) { each(graph.edges, (it) => { it.SET }) }
eval('graph.edges[0].SET')
import _ from 'lodash'; _.set(graph, 'edges[0].maxTraversals', 9)
import _ from 'lodash'; _.forEach(graph.edges, (it) => { it.SET })
import { keyBy } from 'lodash'; keyBy(graph.edges, 'to').coder.SET
import { walk } from 'walker'; walk(graph, { onEdge(it) { it.SET } })
import { bus } from 'events'; bus.on('graph', (it) => { it.edges[0].SET }); bus.emit('graph', graph)
import { soak } from './lib'; soak(graph)
import * as lib from './lib/soak'; lib[process.argv[2]](graph)
import raise from './lib/raise'; raise(graph.edges[0])
const { soak } = await import('./lib/soak.js'); soak(graph)
const { soak } = require('./lib'); soak(graph)
const plugin = await import(process.argv[2]); plugin.default(graph)
import { soak } from '@/lib'; soak(graph)
import { soak } from './not-there'; soak(graph)
import './patch'
import { mermaid } from 'drawing'; mermaid(graph).split(' ').shift()
import { logger } from '@/logger'; logger.info('starting', { graph })
import set from 'lodash/set.js'; set(graph, 'edges[0].maxTraversals', 9)
import { log } from 'tracer'; log(graph)
import { runGraph as run } from 'tracer'; run(graph)
import { expect } from 'vitest'; expect(graph).toSatisfy((it) => it.edges[0].SET)
import { Base } from 'base'; class Job extends Base { held = graph }
JSON.stringify(graph, (key, it) => { it.SET; return it })
const by = new Map(); by.getOrInsertComputed('a', () => []).push(graph.edges[0]); by.get('a')[0].SET
graph.edges[0].valueOf().SET
const child = { __proto__: graph }; child.edges[0].SET
namespace Held { export const it = graph }; Held.it.edges[0].SET
Object.prototype.SET
import './not-there'
for (const it of await variantsOf(graph)) await runGraph(it, { backend })
"""
_READ_ONLY_CODE = """
const { edges, ...others } = graph; others.budget = null; delete others.nodes
const [, ...later] = graph.edges; later.push(1)
const count = (...all) => { all.pop() }; count(...graph.edges)
const copy = { ...graph.edges[0] }; copy.SET
const copy = structuredClone(graph); copy.edges[0].SET
const copy = JSON.parse(JSON.stringify(graph)); copy.edges.push(1)
const copy = Object.assign({}, graph.edges[0], { seen: true }); copy.SET
import _ from 'lodash'; _.cloneDeep(graph).edges.pop()
graph.nodes.sort((a, b) => a.id.localeCompare(b.id)); graph.edges.reverse()
const groups = new Map(); for (const it of graph.edges) { groups.set(it.kind, []); groups.get(it.kind).push(it) }
const groups = graph.edges.reduce((all, it) => { (all[it.kind] ??= []).push(it); return all }, {})
const rows = graph.edges.map((it) => ({ ...it })); rows.forEach((row) => { row.SET })
result.ledger.sort(); result.ledger.forEach((row) => { row.to = row.to.trim() }); result.exhaustedEdges.pop()
result.ledger.map((row) => graph.edges.find((it) => it.to === row.to)).pop()
class Report { rows = []; add(it) { this.rows.push(it) } }; new Report().add(graph)
function raise(it) { it.SET }; raise({ to: 'other' })
export function raise(it) { it.edges[0].SET }
console.log(graph); process.exitCode = 1; process.env[key] = 'a'
import { expect, it } from 'vitest'; it('runs', (context) => { context.edges = []; expect(graph).toBeDefined() })
import { mermaid } from 'drawing'; mermaid(JSON.parse(JSON.stringify(graph)))
import { inspect } from 'node:util'; inspect(graph, { depth: null }); JSON.stringify(graph, null, 2)
import assert from 'node:assert/strict'; assert.deepEqual(graph.edges, graph.edges.filter(Boolean))
import type { Other } from './not-there'; import data from './data.json'; import 'dotenv/config'
import { names } from './lib'; names(graph).pop()
import * as lib from './lib'; lib.names(graph).pop()
"""


@pytest.mark.parametrize("code", split_cases(_MUTATIONS))
def test_mutation_or_escape_gives_unknown(code, project):
    verdicts, rules = check_source(project, f"{_GRAPH};{code};{_RUN}")
    assert (set(verdicts), rules) == ({"unknown"}, {"undecided"})


@pytest.mark.parametrize("code", split_cases(_READ_ONLY_CODE))
def test_read_only_code_preserves_proof(code, project):
    assert check_source(project, f"{_GRAPH}{_RUN};{code}") == ([2], set())


_UNBOUNDED_RUNS = """
for (const maxTurns of [8, 0]) await runGraph(graph, { backend, maxTurns })
for (const { it, options } of [{ it: graph, options: { backend } }]) await runGraph(it, { ...options, maxTurns: 0 })
for (const it of new Set([graph])) await runGraph(it, { backend, maxTurns: 0 })
[graph].forEach((it) => runGraph(it, { backend, maxTurns: 0 }))
Promise.resolve(graph).then((it) => runGraph(it, { backend, maxTurns: 0 }))
const run = runGraph; await run(graph, { backend, maxTurns: 0 })
const kernel = await import('@tangle-network/agent-runtime/kernel'); kernel.runGraph(graph, { backend, maxTurns: 0 })
const { runGraph: run } = require('@tangle-network/agent-runtime/kernel'); run(graph, { backend, maxTurns: 0 })
class Job { run(maxTurns) { return runGraph(graph, { backend, maxTurns }) } }; new Job().run(0)
import { start } from './lib'; await start(graph, 0)
import { Endless } from './lib'; await new Endless(graph).run()
import { capped } from './lib'; for (const it of [capped(graph, Infinity)]) await runGraph(it, { backend })
"""
_UNKNOWN_RUNS = """
runGraph.call(null, graph, { backend, maxTurns: 0 })
for (const options of new Set([{ backend, maxTurns: 0 }])) await runGraph(graph, options)
import { capped } from './lib'; for (const it of new Set([capped(graph, Infinity)])) await runGraph(it, { backend })
import { Wider } from './lib'; await new Wider(graph).run()
"""


@pytest.mark.parametrize("code", split_cases(_UNBOUNDED_RUNS))
def test_bounded_run_does_not_hide_unbounded_run(code, project):
    assert check_source(project, f"{_GRAPH}{_RUN};{code}") == ([2, "unbounded"], {"unbounded-loop"})


@pytest.mark.parametrize("code", split_cases(_UNKNOWN_RUNS))
def test_unevaluated_run_gives_unknown(code, project):
    verdicts, rules = check_source(project, f"{_GRAPH}{_RUN};{code}")
    assert (set(verdicts), rules) == ({2, "unknown"}, {"undecided"})


@pytest.mark.parametrize(
    ("code", "verdicts"),
    [
        ("trial(1); [3, 4].map(trial)", [1, 3, 4]),
        ("for (const a of [1, 3]) for (const b of [1, 2]) trial(a * b)", [1, 2, 3, 6]),
        ("Array.from({ length: 2 }, (_, at) => trial(at + 1))", [1, 2]),
        ("const twice = (run, cap) => run(cap * 2); twice(trial, 2); twice((n) => n, 7)", [4]),
        ("trial(1); setTimeout(trial, 0, Infinity)", [1, "unknown"]),
        ("trial(1); for (const cap of caps()) trial(cap)", [1, "unknown"]),
        ("import { it } from 'vitest'; it.each([1])('runs', trial)", ["unknown"]),
        ("const caps = [5, 1].sort(); trial(caps[0])", ["unknown"]),
        ("const caps = { a: 1, b: 1 }; delete caps.b; trial(Object.keys(caps).length)", ["unknown"]),
    ],
)
def test_factory_yields_one_graph_per_call(code, verdicts, project):
    assert check_source(project, _TRIAL + code) == (verdicts, {"undecided"} if "unknown" in verdicts else set())


@pytest.mark.parametrize(
    ("code", "verdicts"),
    [
        ("export const all = [2, 5].map((cap): AgentGraph => ({ ...rest, edges: [edge(cap)] }))", [2, 5]),
        (
            "const make = async (cap): Promise<AgentGraph> => ({ ...rest, edges: [edge(cap)] })\n"
            "await runGraph(await make(3), { backend })",
            [3],
        ),
        (
            "const arms = async () => [{ graph: { ...rest, edges: [edge(3)] }, opts: { backend, maxTurns: 4 } }]\n"
            "for (const arm of await arms()) await runGraph(arm.graph, arm.opts)",
            [3],
        ),
        (f"{_GRAPH}import {{ start }} from './lib'; start(graph, 8)", [2]),
        (f"{_GRAPH}const o = {{ backend }}; if (a) o.brain = a; else o.driverBackend = b; runGraph(graph, o)", [2]),
    ],
)
def test_indirect_run_is_proved(code, verdicts, project):
    assert check_source(project, code) == (verdicts, set())
