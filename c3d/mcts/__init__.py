"""Monte Carlo tree search (MCTS), for any game and any evaluator.

There is one search, in `simulation.py`, and two ways to run it:

    thinking.py   for play: PUCT, with a tree that is kept from move to move, on many threads
    self_play.py  for training: Gumbel AlphaZero, a few simulations on each of many boards
"""
