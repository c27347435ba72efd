"""Deep proofs: proof-number search near the root, guided by a network, and fast solvers below.

graph.py          the nodes, their proof and disproof numbers, and the choice of the next leaf
expansion.py      adding nodes, with the network's estimates
search.py         the main loop, on many threads
oracles.py        the solvers that try to answer a leaf before it is expanded
maker_breaker.py  the proof that a side cannot win, which one of the oracles uses
"""
