"""Sizes beyond which input is refused, before anything is allocated for it."""

CELLS = 512
GAME_MOVES = 1500  # in a game of a rules file
MOVE_PARTS = 4
LEGAL_MOVES = 100_000  # in one position
BUTTONS = VARIABLES = 64
GROUPS = 5000
RULES_SYMMETRIES = 1000
SIMULATIONS = 100_000
THREADS = 256
TREE_BYTES = 400 * 2**20  # of a kept search tree; pruning briefly needs a fifth more
PROOF_TABLE_BYTES = PROOF_GRAPH_BYTES = 2**30
STRATEGY_MOVES = 200_000
MILLISECONDS = 3_600_000
MATCH_GAMES = 1_000_000
NETWORK_WIDTH = 4096
NETWORK_DEPTH = 32
NETWORK_WEIGHTS = 50_000_000
AGENT_FILE_BYTES = 256 * 2**20
TEXT_FILE_BYTES = 16 * 2**20
SGF_BYTES = 2**20
TEXT_LINES = 100_000  # in a record or a file of positions; also the nodes of an SGF file
VARIATIONS = 500  # in a record
LINE_CHARACTERS = 10_000  # of a position, or of a line of a record before any comment
EXHAUSTIVE_CELLS = 12
LIFE_CELLS = 4_000_000
BATCH_CELLS = 2**30  # over all the games of a batch
SOLVED_POSITIONS = 100_000
NODES = 10**12
SWEEP_RUNS = 1000
