"""The cost of one run of each node, in each unit."""

from collections.abc import Callable, Collection, Iterable

from graphlint.model import Call, Graph, Node, qualify_node
from graphlint.model.graph import COST_UNITS
from graphlint.proof.program import Program
from graphlint.source import format_list, quote_value, suggest_name

from .model import DEFAULT_NODE, ParameterError, Parameters
from .prices import OUTPUT_TOKEN_SHARE, compute_price, has_price_list

# Costs are integers in these fractions of a unit, so that equal totals are equal however they were added up.
SCALE = 10**9

type ParameterLookup = Callable[[Graph], Parameters]


def _scale_amount(amount: float) -> int:
    return int(amount) * SCALE + round(amount % 1 * SCALE)


def list_omitted_calls(program: Program) -> list[tuple[Graph, Call]]:
    """Return the calls whose steps are not part of the runs of `program`, each with the graph that makes it."""
    return [
        (graph, call)
        for graph in dict.fromkeys([program.root, *program.called_graphs])
        for call in graph.calls
        if not program.resolve_call(call) and (call.assumed is None or call.assumed.max_steps != 0)
    ]


class CostTable:
    """`scaled_costs[unit][node]` is by key of `Program.nodes`. A node that is absent from it has an unknown cost.

    In order of precedence, a called graph's node takes the root's `GRAPH::NODE`, its own graph's `NODE`, its own
    graph's `*`, and the root's `*`. A parallel group costs only what is stated for it by name.
    """

    def __init__(self, program: Program, get_parameters: ParameterLookup) -> None:
        self._program = program
        self._get_parameters = get_parameters
        self.assumptions: dict[str, None] = {}
        self.scaled_costs: dict[str, dict[str, int]] = {}
        self._named_units: dict[tuple[Graph, str], Collection[str]] = {}  # those that do not come from a default
        self._conflicts: dict[str, None] = {}
        for name, (graph, node) in program.nodes.items():
            for unit, amount in self._find_cost(name, graph, node).items():
                self.scaled_costs.setdefault(unit, {})[name] = _scale_amount(amount)
        self.units = [unit for unit in COST_UNITS if unit in self.scaled_costs]
        for name in program.groups:
            for unit in self.units:
                self.scaled_costs[unit].setdefault(name, 0)
        for graph in program.called_graphs:
            self._find_conflicts(graph)

    def _find_conflicts(self, graph: Graph) -> None:
        """Record the nodes of `graph` whose key in the table has the different cost of another graph of that name."""
        for node in graph.nodes:
            name = qualify_node(graph.name, node.id)
            first = self._program.nodes[name]
            if first.graph is not graph and self._find_cost(name, *first) != self._find_cost(name, graph, node):
                self._conflicts[name] = None

    def get_fixed_cost(self, unit: str) -> int:
        """Return the scaled cost that every run has once, beside that of its steps."""
        return sum(self.scaled_costs[unit].get(name, 0) for name in self._program.supervisors)

    def reject_unknown_nodes(self) -> None:
        """Raise `ParameterError` for a cost that names no node, since the default would hide the typo."""
        program = self._program
        for graph in dict.fromkeys([program.root, *program.called_graphs]):
            for name in self._get_parameters(graph).costs:
                if name != DEFAULT_NODE and name not in program.nodes and name not in graph.node:
                    hint = suggest_name(name, {*graph.node, *program.nodes}, "expected NODE, GRAPH::NODE or '*'")
                    message = f"{quote_value(graph.name)} has no {graph.noun} {quote_value(name)}; {hint}"
                    raise ParameterError(name, message)

    def _find_cost(self, name: str, graph: Graph, node: Node) -> dict[str, float]:
        root_costs, own_costs = self._get_parameters(self._program.root).costs, self._get_parameters(graph).costs
        if not root_costs and not own_costs:
            return {}
        named_cost = {**own_costs.get(node.id, {}), **root_costs.get(name, {})}
        self._named_units[graph, node.id] = named_cost.keys()
        if name in self._program.groups:
            return named_cost
        cost = {**root_costs.get(DEFAULT_NODE, {}), **own_costs.get(DEFAULT_NODE, {}), **named_cost}
        # A price for this node's own tokens is more specific than a default amount.
        needs_price = "usd" not in cost or ("tokens" in named_cost and "usd" not in named_cost)
        if node.model and "tokens" in cost and needs_price:
            cost |= self._price_tokens(node.model, cost["tokens"])
        return cost

    def _price_tokens(self, model: str, token_count: float) -> dict[str, float]:
        if not has_price_list():
            self.assumptions["tokens are not priced: install 'workflow-graphlint[prices]'"] = None
            return {}
        price = compute_price(model, token_count)
        if price is None:
            self.assumptions[f"genai-prices has no price for the model {quote_value(model)}"] = None
            return {}
        share = f"{OUTPUT_TOKEN_SHARE:.0%} of them as output"
        self.assumptions[f"the tokens of {quote_value(model)} cost its list price in genai-prices, {share}"] = None
        return {"usd": price}

    def describe_unknown_cost(self, unit: str, executed_nodes: Iterable[str]) -> str:
        """Return why the total of `executed_nodes` in `unit` is unknown, or an empty string if it is known."""
        program, known_costs = self._program, self.scaled_costs.get(unit, {})
        if uncosted := [name for name in (*program.supervisors, *executed_nodes) if name not in known_costs]:
            return f"no cost in {unit} is stated for {format_list(dict.fromkeys(uncosted))}"
        if self._conflicts:
            return f"two called graphs have one name and different costs for {format_list(self._conflicts)}"
        for graph, call in list_omitted_calls(program):
            if unit not in self._named_units.get((graph, call.node), ()):
                return (
                    f"the steps of {quote_value(call.name)} are not known, "
                    f"and {quote_value(call.node)}, which calls it, has no cost of its own"
                )
        return ""

    def describe_costs(self) -> list[str]:
        """Return one sentence for each stated cost."""
        sentences = []
        for graph in dict.fromkeys([self._program.root, *self._program.called_graphs]):
            if graph is not self._program.root and self._get_parameters(graph) == self._get_parameters(
                self._program.root
            ):
                continue
            scope = "" if graph is self._program.root else f" in {quote_value(graph.name)}"
            for name, cost in self._get_parameters(graph).costs.items():
                subject = "any other node" if name == DEFAULT_NODE else quote_value(name)
                amounts = ", ".join(f"{amount:,.6g} {unit}" for unit, amount in cost.items())
                sentences.append(f"a run of {subject}{scope} costs {amounts}")
        return [*sentences, *self.assumptions]
