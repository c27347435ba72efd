"""The user's own game, defined by a rules file of plain Python.

The file's functions are compiled with Numba so that the search can call them quickly. They are also
run as plain Python, to check the compiled code and to explain errors. The modules, in the order in
which they are used:

    source.py        runs the file with its parameters, and hashes its code
    definitions.py   reads what the file defines: its functions, buttons, variables and so on
    dependencies.py  finds the functions and the constants that the rules use
    interpreter.py   plays by the rules in plain Python, as the reference for the compiled code
    rewriting.py     changes the syntax tree so that the compiled code behaves as Python does
    constants.py     converts the file's constant lists to arrays that Numba accepts
    compiling.py     compiles the file's functions into one kernel
    engine.py        plays by that kernel, for the search and for `Batch`
    trial.py         plays random games, to find mistakes, symmetries and each value's range
    loading.py       runs these steps in order
    game.py          wraps the result as a `Game`, for the rest of c3d
"""
