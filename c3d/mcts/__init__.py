"""Monte Carlo tree search (MCTS), for any game and any evaluator. Read `search.py` first.

search.py     the search itself: select, expand and back up
tree.py       the nodes and edges
queue.py      the simulations that wait for the network
runner.py     calling the compiled search from Python
gumbel.py     for training: Gumbel AlphaZero, with a few simulations on each of many positions
puct.py       for play: PUCT, with a tree that is kept from move to move, on many threads
best_move.py  the move that a PUCT search chooses, and its principal variations
"""
