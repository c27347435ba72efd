"""The user's own game, from a file of plain Python. It is the second kind of game, beside lines.

source.py     runs the file
compiling.py  turns its functions into one kernel
engine.py     the game interface on that kernel; faults.py explains what goes wrong in it
checking.py   tries it out in random games
game.py       what the rest of c3d sees
"""
