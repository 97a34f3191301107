"""Replaying the supersteps of a real run on a Machine."""


def get_nodes(move):
    return set(move.members or [move.node])


def list_start_states(machine):
    """Return the states before the first superstep. A conditional entry point is a move that costs no step."""
    entry_moves = [move for move in machine.moves(machine.start) if move.cost == 0]
    return {machine.apply(machine.start, move) for move in entry_moves} or {machine.start}


def replay_supersteps(machine, supersteps):
    """Return the states that `machine` can be in after running the nodes of each of `supersteps`."""
    states = list_start_states(machine)
    for nodes in map(set, supersteps):
        moves = [(state, move) for state in states for move in machine.moves(state) if get_nodes(move) == nodes]
        states = {machine.apply(state, move) for state, move in moves}
    return states


def list_outcomes(machine, supersteps):
    return {machine.outcome(state) for state in replay_supersteps(machine, supersteps)}
