"""Random TypeScript programs that pass a graph through ordinary constructs, and their execution under Node.

python -m tests.agent_graph.programs FIRST_SEED COUNT
"""

import json
import re
import subprocess
import sys
from collections import Counter
from contextlib import chdir
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import graphlint

RUNTIME_IMPORT = "import { promptHandle, runGraph } from '@tangle-network/agent-runtime/kernel'\n"
_STUB = """
export const promptHandle = (text) => text
export async function runGraph(graph) {
  globalThis.spawns.push(graph.edges.reduce((sum, edge) => sum + (edge?.maxTraversals ?? 32), 0))
  return { ledger: [] }
}
"""
_PACKAGE = """
export const identity = (value) => value
export const visit = (value, callback) => callback(value)
export function tune(value) {
  if (value?.kind === 'delegates') value.maxTraversals = 50
  else if (value && typeof value === 'object') Object.values(value).forEach(tune)
}
export { tune as log, tune as default }
"""
_DRIVER = """
const results = {}
for (const name of process.argv.slice(2)) {
  const spawns = (globalThis.spawns = [])
  const error = await import(`./${name}/main.ts`).then(() => null, String)
  results[name] = { spawns, error }
}
process.stderr.write(JSON.stringify(results))
"""
_LIBRARY = """
export const pass = <T>(value: T): T => value
export const apply = (value, callback) => callback(value)
export const raise = (edge) => { edge.maxTraversals = 50 }
export const describe = (edge) => `${edge.from} > ${edge.to}`
export class Box { #value; constructor(value) { this.#value = value } get value() { return this.#value } }
"""
_IMPORTS = """
import tune, * as kit from 'kit'
import { identity, log, visit } from 'kit'
import * as lib from './lib/index.ts'
import { Box, apply, describe, pass, raise } from './lib/index.ts'
"""
_GRAPH = """
const agent = (id: string, tools = {}) =>
  ({ id, profile: { name: id, harness: 'cli-base', model: { provider: 'a', default: 'b' }, tools } })
const directive = promptHandle('delegates/worker-brief/v1')
export const graph = {
  nodes: [agent('lead', { agent_runtime_coordination_spawn_worker: true }), agent('coder')],
  edges: [{ kind: 'delegates', from: 'lead', to: 'coder', directive, maxTraversals: limits.cap }],
  deliverable: { describe: 'A patch', check: (out) => out === 'ok' },
  budget: { maxIterations: 1000, maxTokens: 100000 },
}
"""
# Expressions whose value is that of `$`, or a copy of it.
_EXPRESSIONS = """
($ as any); [$][0]; [$].at(-1); ({ a: $ }).a; ({ ['a' + 1]: $ }).a1; (null ?? $); (0, $); (Date.now() ? $ : null)
((x) => x)($); ((...xs) => xs[0])($); (({ a }) => a)({ a: $ }); ((x = $) => x)(); (() => () => $)()()
(function () { return arguments[0] })($); (function () { return this }).call($); ((x) => x).apply(null, [$])
((x) => x).bind(null, $)(); [$].map((x) => x)[0]; [$].filter(Boolean)[0]; [$].find(() => true); [[$]].flat()[0]
[1].flatMap(() => [$])[0]; [].concat([$])[0]; [$].slice().pop(); [$].toSorted()[0]; [0].with(0, $)[0]; [0].fill($)[0]
[1].reduce((all) => all, $); [$].reduceRight((x) => x); [...[$].entries()][0][1]; [$].values().next().value
Array.from([$])[0]; Array.from({ length: 1 }, () => $)[0]; Array.from({ length: 1, 0: $ })[0]; Array.of($)[0]
[...new Set([$])][0]; new Map([['a', $]]).get('a'); new Map().set(1, $).get(1); new Map().getOrInsert(1, $)
Object.values({ a: $ })[0]; Object.entries({ a: $ })[0][1]; Object.fromEntries([['a', $]]).a; Object.seal($)
Object.assign({}, { a: $ }).a; ({ ...{ a: $ } }).a; Object.create({ a: $ }).a; ({ __proto__: { a: $ } }).a
({ get a() { return $ } }).a; ({ a: $, get() { return this.a } }).get(); Reflect.get({ a: $ }, 'a'); ($).valueOf()
new Proxy($, {}); new WeakRef($).deref(); Object.groupBy([$], () => 'a').a[0]; new Error('', { cause: $ }).cause
(function* () { yield $ })().next().value; [...{ *[Symbol.iterator]() { yield $ } }][0]; ((_, x) => x)`${$}`
new (class { a = $ })().a; (class { static a = $ }).a; new (class extends Box {})($).value; new Box($).value
pass($); lib.pass($); apply($, (x) => x); identity($); kit.identity($); visit($, (x) => x)
JSON.parse(JSON.stringify($)); JSON.parse('1', () => $); structuredClone({ a: 1 }).a && $
"""
# Statements that make `@` an alias of `$`.
_STATEMENTS = """
const @ = $; let @ = null, @_ = (@ = $); const [, @] = [0, $]; const { a: { b: @ } } = { a: { b: $ } }
const @ = await $; const @ = await Promise.resolve($).then((x) => x); const [@] = await Promise.all([$])
const @ = await new Promise((resolve) => resolve($)); const @ = await (async () => $)(); var @ = $
const @ = await Promise.reject($).catch((x) => x); const @ = await { then(resolve) { resolve($) } }
let @ | try { throw $ } catch (x) { @ = x }; let @ | for (const x of [$]) @ = x; let @ | [$].forEach((x) => { @ = x })
const @_ = [] | @_.push($) | const @ = @_[0]; const @_ = {} | @_.a ??= $ | const @ = @_.a
globalThis.@_ = $ | const @ = globalThis.@_; const { ...@_ } = { a: $ } | const @ = @_.a
function @_() {} | @_.a = $ | const @ = @_.a; let @ | const @_ = { set a(x) { @ = x } } | @_.a = $
let @ | JSON.stringify({ a: $ }, (key, x) => key ? void (@ = x) : x); let @ | 'a'.replace('a', () => (@ = $, ''))
"""
_MUTATIONS = """
$.maxTraversals = 50; $['maxTraversals'] *= 9; $.maxTraversals++; delete $.maxTraversals; [$.maxTraversals] = [50]
Object.assign($, { maxTraversals: 50 }); Object.defineProperty($, 'maxTraversals', { value: 50 })
Reflect.set($, 'maxTraversals', 50); for (const key in $) if (key.startsWith('max')) $[key] = 50
raise($); lib.raise($); [$].forEach(raise); tune($); log($); kit.tune($); [$].map(tune); visit($, raise)
"""
_READS = """
console.log($); JSON.stringify($, null, 2); describe($); Object.keys($); void { ...$, maxTraversals: 50 }
void ($.to + $.from); [$].map(describe).join(); raise({ ...$ }); tune(JSON.parse(JSON.stringify($)))
"""
_RUNS = (
    "await runGraph(graph, { backend: {} })",
    "await runGraph({ ...graph }, { backend: {}, maxTurns: 4 })",
    "for (const item of [graph]) await runGraph(item, { backend: {} })",
    "await apply(graph, (item) => runGraph(item, { backend: {} }))",
    "await runGraph({ ...graph, edges: graph.edges.map((edge) => ({ ...edge })) }, { backend: {} })",
)


def expand_template(random, templates, operand):
    """Return a random one of `templates`, with `operand` in place of `$`."""
    template = random.choice([option for line in templates.strip().splitlines() for option in line.split("; ")])
    return re.sub(r"\$(?!\{)", lambda _: operand, template.replace(" | ", "; "))


def generate_chain(random, prefix):
    """Return statements that walk from `graph` to its edge through random aliases, and then read or mutate it."""
    statements, operand = [], "graph"
    for accessor in (random.choice([".edges", "['edges']"]), random.choice(["[0]", ".at(0)"]), ""):
        for _ in range(random.choice([0, 0, 0, 1, 1, 2])):
            variable = f"{prefix}{len(statements)}"
            if random.random() < 0.7:
                statements.append(f"const {variable} = {expand_template(random, _EXPRESSIONS, operand)}")
            else:
                statements.append(expand_template(random, _STATEMENTS, operand).replace("@", variable))
            operand = variable
        operand += accessor
    statements.append(expand_template(random, random.choice([_MUTATIONS, _READS]), operand))
    return "".join(f"{statement};\n" for statement in statements)


def generate_program(seed):
    """Return the files of one program, by path. `main.ts` is its entry point."""
    random = Random(seed)
    chains = "".join(generate_chain(random, f"v{index}_") for index in range(random.choice([1, 1, 2])))
    run = random.choice(_RUNS)
    files = {
        "lib/index.ts": "export * from './tools.ts'\nexport { limits } from './limits.ts'\n",
        "lib/tools.ts": _LIBRARY,
        "lib/limits.ts": f"export const limits = {{ cap: {random.randint(1, 5)} }}\n",
    }
    if random.random() < 0.05:
        files["lib/index.ts"] += random.choice(["export * from './override.ts'", "import {} from './override.ts'"])
        files["lib/override.ts"] = "import { limits } from './limits.ts'\nlimits.cap = 50\nexport const name = 1\n"
    definition = f"{RUNTIME_IMPORT}{_IMPORTS}import {{ limits }} from './lib/index.ts'\n{_GRAPH};\n"
    match random.choice(["single", "single", "imported graph", "imported run", "side effect"]):
        case "single":
            files["main.ts"] = f"{definition}{chains}{run}\n"
        case "imported graph":
            files["graph.ts"] = definition
            files["main.ts"] = f"{RUNTIME_IMPORT}{_IMPORTS}import {{ graph }} from './graph.ts';\n{chains}{run}\n"
        case "imported run":
            files["graph.ts"] = f"{definition}export async function start() {{ {run} }}\n"
            files["main.ts"] = f"{_IMPORTS}import {{ graph, start }} from './graph.ts';\n{chains}await start()\n"
        case "side effect":
            files["graph.ts"] = definition
            files["setup.ts"] = f"{_IMPORTS}import {{ graph }} from './graph.ts';\n{chains}"
            files["main.ts"] = (
                f"{RUNTIME_IMPORT}{_IMPORTS}import './setup.ts'\nimport {{ graph }} from './graph.ts'\n{run}"
            )
    return files


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def compare_with_node(directory, seeds):
    """Return the number of programs for each result, and the seeds whose run exceeds a proved figure."""
    manifest = {"type": "module", "exports": {".": "./index.js", "./kernel": "./index.js"}}
    for package, source in (("@tangle-network/agent-runtime", _STUB), ("kit", _PACKAGE)):
        write_files(directory / "node_modules" / package, {"package.json": json.dumps(manifest), "index.js": source})
    write_files(directory, {"package.json": '{"type": "module"}', "driver.js": _DRIVER})
    for seed in seeds:
        write_files(directory / str(seed), generate_program(seed))
    command = ["node", "--no-warnings", "driver.js", *map(str, seeds)]
    process = subprocess.run(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    totals, unsound_seeds = Counter(), []
    for seed, execution in json.loads(process.stderr).items():
        if execution["error"]:  # such as a `delete` on a sealed object
            totals["threw", "skipped"] += 1
            continue
        with chdir(directory / seed):
            result = graphlint.check(["."])
        assert result.graphs, seed
        assert not result.faults, seed
        spawns = max(execution["spawns"])
        # The file that calls `runGraph` must be right on its own, since a user may check only that file.
        runner = "main.ts" if "runGraph(" in (directory / seed / "main.ts").read_text() else "graph.ts"
        graphs = [graph for graph in result.graphs if graph.path == runner]
        is_proved = all(graph.verdict == "proved" for graph in graphs)
        if is_proved and spawns > max((graph.max_steps for graph in graphs), default=0):
            unsound_seeds.append(seed)
        is_raised = f"cap: {spawns} " not in (directory / seed / "lib/limits.ts").read_text()
        totals["raised" if is_raised else "unchanged", "proved" if is_proved else "unknown"] += 1
    return totals, unsound_seeds


if __name__ == "__main__":
    first_seed, count = map(int, sys.argv[1:])
    with TemporaryDirectory() as temporary:
        print(*compare_with_node(Path(temporary), range(first_seed, first_seed + count)))
