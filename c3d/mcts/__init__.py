"""Monte Carlo tree search (MCTS) over any evaluator. Start reading at `search.py`."""
