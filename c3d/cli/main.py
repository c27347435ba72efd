"""Every command's arguments, and the one place where errors become messages."""

import contextlib
import logging
import os
import re
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from c3d.cli.terminal import errors_prefixed, prepare_streams
from c3d.utils import limits, progress, stopping
from c3d.utils.errors import C3DError

app = typer.Typer(
    help="Train, play and measure neural agents for 3D noughts and crosses.",
    epilog="An agent is random, heuristic, minimax, planner, builder, rollouts, a shipped agent "
    "(named after its game), a run folder, an agent file, your own module.Class, program:PATH or "
    "gomocup:PATH, with options as in minimax:depth=4 or runs/a:sims=64.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

GameSpec = Annotated[
    str | None,
    Option(
        "--game",
        metavar="GAME",
        help="connect3d, qubic, score-four, tictactoe, connect4 or gomoku, with options as in "
        "qubic:size=5, or a rules file, as in go.py or go.py:size=9. By default the agent's own "
        "game, or else connect3d.",
    ),
]
RulesFile = Annotated[
    str | None,
    Option("--game", metavar="GAME", help="The game, where no file says it, or its rules file."),
]
Seed = Annotated[int | None, Option(min=0, help="Make the random choices repeatable.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def train(
    config: Annotated[str, Argument(help="A preset's name or a TOML file.")],
    out: Annotated[Path | None, Option(help="The run folder; by default runs/NAME.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Override a key, as in stages.0.games=500."),
    ] = None,
    seed: Annotated[int | None, Option(min=0, help="Use this in place of the config's.")] = None,
    game: Annotated[
        str | None, Option("--game", metavar="GAME", help="Use this in place of the config's.")
    ] = None,
    minutes: Annotated[
        float | None, Option(help="Train for this long, in place of a number of games.")
    ] = None,
    sweeps: Annotated[
        list[str] | None,
        Option(
            "--sweep", metavar="KEY=A,B", help="Train each combination, in a subfolder of --out."
        ),
    ] = None,
) -> None:
    """Train a network from a config. The same command resumes."""
    from c3d.cli.training import run_train

    run_train(
        config, out, settings or [], {"seed": seed, "game": game, "minutes": minutes}, sweeps or []
    )


@app.command()
def compare(
    folders: Annotated[list[Path], Argument(help="Runs, or folders that hold runs.")],
    games: Annotated[int, Option(help="For each pair of groups in the round robin.")] = 200,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write the table as CSV.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Plot strength, as .png, .svg or .pdf.")
    ] = None,
    networks: Annotated[
        list[str] | None,
        Option(
            "--network", metavar="CLASS", help="A network class of your own that it may import."
        ),
    ] = None,
    game: Annotated[
        list[str] | None,
        Option("--game", metavar="FILE", help="A rules file that it may run. Repeat it for more."),
    ] = None,
    as_json: Json = False,
    seed: Annotated[int, Option(min=0, help="For the round robin.")] = 0,
) -> None:
    """Compare runs, in groups that differ only in their seeds."""
    from c3d.cli.training import run_compare

    run_compare(folders, games, csv, plot, networks or [], game or [], as_json, seed)


@app.command()
def label(
    out: Annotated[Path, Argument(help="The .npz file to write.")],
    teacher: Annotated[str, Option(help="Who plays and labels.")],
    games: Annotated[int | None, Option(min=1, help="How many to play.")] = None,
    records: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Label this game record, or a folder of them, instead."),
    ] = None,
    game: GameSpec = None,
    opening: Annotated[int | None, Option(help="As a stage's key of this name.")] = None,
    random_moves: Annotated[float | None, Option(help="As a stage's random_moves.")] = None,
    seed: Seed = None,
) -> None:
    """Write a teacher's labelled positions as a NumPy dataset."""
    from c3d.training.study.labelling import label

    if bool(games) == bool(records):
        raise C3DError("give either --games or --records")
    given: dict[str, Any] = {"opening": opening, "random_moves": random_moves}
    options = {key: value for key, value in given.items() if value is not None}
    positions = label(teacher, games or records or [], out, game=game, seed=seed, **options)
    source = f"{games:,} games" if games else "the records"
    print(f"Wrote {out}: {positions:,} positions from {source}.")


@app.command()
def config(
    preset: Annotated[str | None, Argument(help="The preset or example to print.")] = None,
) -> None:
    """List the presets and the example rules files, or print one to edit."""
    from c3d.cli.training import run_config

    run_config(preset)


@app.command()
def play(
    agent: Annotated[str | None, Argument(help="Your opponent; by default level 5.")] = None,
    game: GameSpec = None,
    level: Annotated[int | None, Option(min=1, max=5, help="An opponent by strength.")] = None,
    x: Annotated[
        str | None, Option("--x", help="Who plays X: human (default) or an agent.")
    ] = None,
    o: Annotated[str | None, Option("--o", help="Who plays O: human or an agent.")] = None,
    first: Annotated[str | None, Option(help="Who starts: x (default) or o.")] = None,
    flip: Annotated[
        float | None,
        Option(min=0, max=1, help="Chance of a mirror after each move: 0.1 in connect3d, else 0."),
    ] = None,
    position: Annotated[str | None, Option(help="Go on from this position.")] = None,
    load: Annotated[Path | None, Option(metavar="FILE", help="Go on from a game record.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Keep a record of the game.")] = None,
    seed: Seed = None,
) -> None:
    """Play in the terminal."""
    from c3d.cli.play import Request, run

    run(Request(agent, game, level, x, o, first, flip, position, load), save, seed)


@app.command()
def review(
    file: Annotated[Path, Argument(help="A game record.")],
    agent: Annotated[str | None, Option(help="Who values the moves that are not proved.")] = None,
    game: RulesFile = None,
    as_json: Json = False,
    seed: Annotated[int, Option(min=0, help="For the agent's random choices.")] = 0,
) -> None:
    """Mark the moves of a game that changed its result."""
    from c3d.cli.analysis import run_review

    run_review(file, game, agent, as_json, seed)


@app.command()
def serve(
    agent: Annotated[str | None, Argument(help="An agent or a run folder to offer too.")] = None,
    game: GameSpec = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8333,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    seed: Seed = None,
) -> None:
    """Play in the browser."""
    from c3d.cli.page import run_serve

    run_serve(agent, game, port, browser, seed)


@app.command()
def move(
    agent: Annotated[str, Option(help="Who chooses the moves.")],
    game: GameSpec = None,
    seed: Seed = None,
) -> None:
    """For programs: one position a line in, and its move a line out, in numbers."""
    from c3d.cli.protocols import run_move

    raise typer.Exit(0 if run_move(agent, game, seed) else 1)


@app.command()
def brain(
    agent: Annotated[str, Argument(help="Who chooses the moves.")] = "gomoku", seed: Seed = None
) -> None:
    """For gomoku managers: be an engine, in Gomocup's protocol."""
    from c3d.cli.protocols import run_brain

    run_brain(agent, seed)


@app.command()
def analyze(
    position: Annotated[
        str | None, Argument(help="A position, or start. By default, one a line from stdin.")
    ] = None,
    game: GameSpec = None,
    ms: Annotated[
        int, Option(min=1, max=limits.MILLISECONDS, help="The most time for each position.")
    ] = 10_000,
    agent: Annotated[
        str | None, Option(help="Search with this network, and show this agent's view.")
    ] = None,
    strategy: Annotated[
        Path | None, Option(metavar="FILE", help="If the side to move wins, write how.")
    ] = None,
    as_json: Json = False,
    seed: Seed = None,
) -> None:
    """Show a position's value, and its leading moves with their lines."""
    from c3d.cli.analysis import run_analyze

    raise typer.Exit(0 if run_analyze(position, game, ms, agent, strategy, as_json, seed) else 1)


@app.command()
def arena(
    agents: Annotated[list[str], Argument(help="Two or more.")],
    game: GameSpec = None,
    games: Annotated[
        int | None, Option(help="For each pair; an even number. Usually 200, or 2 an opening.")
    ] = None,
    opening: Annotated[int | None, Option(help="Random moves to begin with; usually 4.")] = None,
    openings: Annotated[
        Path | None, Option(metavar="FILE", help="Positions to begin from, one a line.")
    ] = None,
    save: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write each game there as a record.")
    ] = None,
    as_json: Json = False,
    seed: Seed = None,
) -> None:
    """Play a round robin and rate the agents."""
    from c3d.cli.arena import run_arena

    run_arena(agents, game, games, opening, openings, save, as_json, seed)


@app.command()
def balance(
    variants: Annotated[
        list[str], Argument(metavar="GAME...", help="One game, or several as in go.py:komi=5.5.")
    ],
    agent: Annotated[
        str | None, Option(help="Who plays; by default a shipped network, or else rollouts.")
    ] = None,
    games: Annotated[
        int | None, Option(help="For each player. By default 200, or as many as fit in the time.")
    ] = None,
    as_json: Json = False,
    seed: Seed = None,
) -> None:
    """Measure whether a game is fair, and what each first move is worth."""
    from c3d.cli.balance import run_balance

    run_balance(variants, agent, games, as_json, seed)


@app.command()
def evaluate(
    agent: Annotated[str, Argument(help="Who is measured.")],
    files: Annotated[list[Path] | None, Argument(help="In Pons's or Patashnik's format.")] = None,
    game: GameSpec = None,
    positions: Annotated[
        int,
        Option(
            min=1, max=limits.SOLVED_POSITIONS, help="How many to generate, if no file is given."
        ),
    ] = 1000,
    empty: Annotated[
        list[int] | None, Option(min=1, help="Generate only positions with this many empty cells.")
    ] = None,
    nodes: Annotated[
        int, Option(min=1, max=limits.NODES, help="Leave out a position that takes more to solve.")
    ] = 200_000,
    as_json: Json = False,
    seed: Seed = None,
) -> None:
    """Count an agent's mistakes on solved positions."""
    from c3d.cli.arena import run_evaluate

    run_evaluate(agent, files or [], game, positions, empty, nodes, as_json, seed)


@app.command()
def export(
    agent: Annotated[str, Argument(help="A shipped agent, a run folder or an agent file.")],
    out: Annotated[Path, Argument(help="The .html or .onnx file to write.")],
    game: GameSpec = None,
) -> None:
    """Write a network as a page that plays offline, or as ONNX."""
    from c3d.cli.page import run_export

    run_export(agent, out, game)


@app.command()
def life(
    pattern: Annotated[str, Argument(help="A pattern file, or random.")],
    steps: Annotated[int, Option(min=0, help="How many generations.")] = 100,
    edges: Annotated[
        str | None, Option(help="wrap (the default), dead, or none for an unbounded grid.")
    ] = None,
    size: Annotated[str | None, Option(metavar="WxH", help="The grid, or the view of it.")] = None,
    seed: Seed = None,
) -> None:
    """Run Conway's Game of Life."""
    from c3d.cli.life import run

    run(pattern, steps, edges, size, seed)


def _quote_positions(arguments: list[str]) -> list[str]:
    """Quote each position that starts with a dash, so that it is not parsed as an option."""
    looks_like_one = re.compile(
        r"-[-xo._\s/|]{3,}(\.\d\S*)?|[-xo._\s/|]{8}\S*|-\d+,.*", re.IGNORECASE
    )
    return [f"'{x}'" if x[:1] == "-" and looks_like_one.fullmatch(x) else x for x in arguments]


def main() -> None:
    _run(sys.argv[1:])


def pbrain() -> None:
    """Run `c3d brain`. Gomocup's managers recognise an engine by a name that starts with pbrain."""
    _run(["brain", *sys.argv[1:]])


def _exit_cleanly(number: int, _: object) -> None:
    """Handle a signal by raising an exception, so that cleanup code stops any child programs.

    A second signal is ignored while that exception is being handled, so that the cleanup finishes.
    """
    if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit):
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def _run(arguments: list[str]) -> None:
    prepare_streams()
    # The manager Piskvork reads standard error as if it were replies, and ignores only the lines
    # that start with MESSAGE.
    with errors_prefixed("MESSAGE ") if arguments[:1] == ["brain"] else contextlib.nullcontext():
        _run_command(arguments)


def _run_command(arguments: list[str]) -> None:
    log = logging.getLogger("c3d")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    # The current folder goes last on the path, so that the user's own classes can be imported from
    # it but cannot shadow an installed module.
    sys.path.append(os.getcwd())
    for number in stopping.end_signals():
        signal.signal(number, _exit_cleanly)
    shown = progress.is_shown.set(True)
    try:
        try:
            app(_quote_positions(arguments), prog_name="c3d")
        finally:
            for number in stopping.end_signals():  # all that is left is to tidy up
                signal.signal(number, signal.SIG_IGN)
            progress.is_shown.reset(shown)
            sys.stdout.flush()  # here, where a failure can be reported
    except C3DError as error:
        sys.exit(f"c3d: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except MemoryError:
        sys.exit("c3d: out of memory; ask for a smaller network, batch, buffer or search")
    except OSError as error:
        # Close standard output, or Python would try to flush it on exit and fail a second time.
        with contextlib.suppress(OSError):
            sys.stdout.close()
        sys.exit(f"c3d: {error.filename or 'input or output failed'}: {error.strerror}")
