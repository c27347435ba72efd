"""The user's own game, from a file of plain Python. In the order in which they take part:

source.py        runs the file with its parameters, and hashes its code
definitions.py   reads what the file defines: its functions, buttons, variables and so on
dependencies.py  finds the functions and the constants that the rules use
interpreter.py   plays by the rules in plain Python, which says what compiled code must answer
rewriting.py     changes the syntax tree, so that Numba can compile it and fails where Python would
constants.py     gives Numba the file's lists, without NumPy's arithmetic
compiling.py     turns the file's functions into one kernel
engine.py        plays by that kernel
trial.py         plays random games, to find mistakes, symmetries and the range of each value
loading.py       puts those steps together
game.py          what the rest of c3d sees
"""
