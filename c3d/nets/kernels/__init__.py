"""The line network and the pattern network as CPU kernels. Read `../linenet.py` first.

They take one board at a time, so all stays in the cache. The line network's take only its empty
cells and open lines.
"""
