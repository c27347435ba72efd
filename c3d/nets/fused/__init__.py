"""The line network as CPU kernels, for play and for learning. Read `../linenet.py` first.

They take one board at a time, and only its empty cells and open lines, so all stays in the cache.
"""
