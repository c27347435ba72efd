"""Records as people type them, each with its game and its cells. Python and the page read them."""

TYPED_RECORDS = [
    ("tictactoe", "X: 2,2\nO: 2,1", [4, 1]),
    ("tictactoe", "X: Alice\nO: Bob\n1. X: 2,2\no = (3, 1) # hm", [4, 2]),
    ("tictactoe", "1.2\n2.2.1", [3, 4]),
    ("gomoku", "1.8,8\n2.9 9\n3.10.10\n4)1,1", [112, 128, 144, 0]),
    ("connect4", "X: 4\n2.4\n3.1", [38, 31, 35]),
    ("qubic", "1.2.3\n2.1,1,1\n3.4.4.4", [36, 0, 63]),
    ("score-four", "1.2,3\n2.3.3", [57, 41]),
]
