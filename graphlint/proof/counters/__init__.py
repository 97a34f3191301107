"""The prover for graphs with a `Routing`. Its cost depends on the graph's structure, not on its state count.

Every module relies on monotonicity: counters never decrease and every guard is `counter < limit`, so a state
with lower counters can take every path that a state with higher counters can.
"""
