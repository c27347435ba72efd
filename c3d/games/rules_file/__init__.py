"""The user's own game, from a file of plain Python. It is the second kind of game, beside lines.

source.py        runs the file, and hashes its code
dependencies.py  finds the functions and the constants that the rules use
rewriting.py     adds the checks that compiled code would otherwise lack
constants.py     gives Numba the file's lists, without NumPy's arithmetic
compiling.py     turns its functions into one kernel
engine.py        the game interface on that kernel
interpreting.py  asks the same of plain Python; faults.py explains by it what goes wrong in a kernel
checking.py      tries it out in random games
game.py          what the rest of c3d sees
"""
