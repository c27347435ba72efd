"""Classical game-tree searches, which prove results or estimate them without a network.

position.py      a line game's position, with fast make and unmake; it defines the terms
utility.py       the integer scale of results
alphabeta.py     depth-limited alpha-beta, with the static evaluation in evaluation.py
threat_space.py  forced wins by a sequence of threats (VCF); vct.py extends that to VCT
endgame.py       the exact result of a points game's endgame
prover.py        quick proofs, which search_rules.py adds to the tree search
solver.py        running all of the above from Python
generic.py       proofs for a game that has no lines
proof_number/    deep proofs on many threads, where a network may order the work
gravity/         the bitboard solver for games such as Connect Four
strategy.py      winning strategies as files, which strategy_search.py builds
"""
