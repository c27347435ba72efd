"""Gomocup's protocol: our engine as a manager drives it, and outside engines as agents."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import reference

import c3d
from c3d.agents.spec import AgentSpec
from c3d.interop.gomocup import Brain, Limits, TournamentPlayer
from c3d.mcts.puct import PuctSearch

OWN_FOUR = ["BOARD", *(f"{x},2,1" for x in (1, 2, 3, 4)), "0,2,2", "1,0,2", "3,4,2", "DONE"]
ENGINE = r"""
import sys
fault, log, stones = sys.argv[1], open("received", "a", buffering=1), set()
for line in map(str.strip, sys.stdin):
    print(line, file=log)
    word = line.split()[0]
    if word in ("START", "RECTSTART", "RESTART"):
        stones.clear()
        refuses = word == "RESTART" and fault == "old" or fault == "refuses"
        print("UNKNOWN what?" if refuses else "OK", flush=True)
    elif word == "TURN" or word[0].isdigit():
        stones.add(tuple(map(int, line.split()[-1].split(",")[:2])))
    if word in ("TURN", "DONE", "BEGIN"):
        move = next((x, y) for y in range(6) for x in range(7) if (x, y) not in stones)
        stones.add(move)
        answer = {"cheats": "7,0", "fails": "ERROR no memory"}.get(fault, "%d,%d" % move)
        end = "\r" if fault == "bare" else "\n"
        print("MESSAGE depth 1, at 3,3", "DEBUG", answer, sep="\r\n", end=end, flush=True)
"""


@pytest.fixture
def talk():
    brain = Brain(AgentSpec.parse("gomoku:sims=20"), np.random.default_rng(0))
    return lambda *lines: [x for x in map(brain.answer, lines) if x is not None]


@pytest.mark.parametrize("ending", ["\r\n", "\n", "\r"])
def test_a_managers_session(cli, ending):
    lines = ["ABOUT", "", "INFO timeout_turn 30", "START 15", "BEGIN", "RECTSTART 22,5"]
    lines += [*OWN_FOUR, "END", "ABOUT"]
    done = cli("brain", stdin=ending.join(lines))
    about, started, first, restarted, win = done.stdout.splitlines()
    assert about.startswith('name="c3d", version="')
    assert (started, restarted, win, done.returncode) == ("OK", "OK", "5,2", 0)
    assert all(0 <= int(x) < 15 for x in first.split(","))


def test_it_keeps_the_board_through_turns_and_takebacks(talk):
    theirs = [f"{x},2,2" for x in (1, 2, 3, 4)]
    assert talk("start 9", "board", *theirs, "0, 2, 1", "done") == ["OK", "5,2"]
    assert talk("TURN 5,2") == ["ERROR 5,2 is taken"]
    assert talk("TAKEBACK 5,2", "TAKEBACK 4,2", "TURN 4,2") == ["OK", "OK", "5,2"]
    assert talk("RESTART", "TAKEBACK 5,2") == ["OK", "ERROR there is no stone at 5,2"]


@pytest.mark.parametrize(
    ("lines", "answer"),
    [
        (["START 4"], "ERROR each side"),
        (["RECTSTART 23,9"], "ERROR each side"),
        (["START nine"], "ERROR expected size"),
        (["TURN 9,0"], "ERROR 9,0 is off the board"),
        (["TURN 1"], "ERROR expected x,y"),
        (["TURN " + "9" * 5000 + ",1"], "ERROR expected x,y"),
        (["SWAP2BOARD", "7,7", "8,7", "9,9", "DONE"], "UNKNOWN"),
        (["YXSHOWINFO"], "UNKNOWN"),
        (["BOARD", "1,1,3", "DONE"], "ERROR a stone's field"),
        (["BOARD", "1,1,1", "1,1,2", "DONE"], "ERROR 1,1 is taken"),
        (["BOARD", *(f"{x},0,2" for x in range(5)), "DONE"], "ERROR the game is over"),
        (["INFO rule 4", "TURN 8,8", "INFO rule 0"], "ERROR c3d plays only freestyle"),
    ],
)
def test_a_bad_command_is_answered_and_play_goes_on(talk, lines, answer):
    assert talk("BEGIN") == ["ERROR START must come first"]
    talk("START 9", *OWN_FOUR, "TAKEBACK 5,2", "INFO folder C:\\x y", "INFO timeout_turn soon")
    (answered,) = talk(*lines)
    assert answered.startswith(answer)
    assert talk("TURN 8,8") == ["5,2"]


@pytest.mark.parametrize(
    ("given", "least", "most"),
    [
        ({"timeout_turn": 5000}, 4700, 4950),
        ({"timeout_turn": 100, "time_left": 2**31 - 1}, 70, 85),
        ({"timeout_turn": 0}, 0, 0),
        ({"timeout_turn": 30_000, "time_left": 3000}, 100, 300),
        ({"timeout_turn": 30_000, "timeout_match": 3000}, 100, 300),
        ({"time_left": -5}, 0, 0),
    ],
)
def test_the_time_for_a_move(given, least, most):
    assert least <= Limits(**given).thinking_ms <= most


def test_a_whole_game_fits_a_match_clock_that_is_never_updated():
    limits, spent = Limits(timeout_turn=30_000, timeout_match=60_000), 0
    for _ in range(242):
        spent += limits.thinking_ms
        limits = limits.after(limits.thinking_ms / 1000)
    assert 55_000 < spent < 60_000


def test_a_new_game_starts_with_the_whole_match_clock(monkeypatch):
    brain, allowed = Brain(AgentSpec.parse("heuristic"), np.random.default_rng(0)), []
    brain.answer("START 9")
    monkeypatch.setattr(
        TournamentPlayer,
        "move",
        lambda _, position, limits, __: allowed.append(limits) or int(position.legal.argmax()),
    )
    for line in ("INFO timeout_match 3000", "BEGIN", "TURN 5,5", "RESTART", "BEGIN"):
        brain.answer(line)
    assert allowed[0].time_left == allowed[2].time_left == 3000 > allowed[1].time_left


def test_the_managers_limits_reach_the_search(monkeypatch):
    brain = Brain(AgentSpec.parse("gomoku"), np.random.default_rng(0))
    brain.answer("START 9")
    seen, run = [], PuctSearch.run

    def noting(search, boards, predicted, budget):
        seen.append((budget.deadline, search._memory))
        return run(search, boards, predicted, budget._replace(deadline=0))

    monkeypatch.setattr(PuctSearch, "run", noting)
    monkeypatch.setattr(time, "perf_counter", lambda: 100.0)
    brain._player._base_bytes = 200_000_000
    for line in ("INFO timeout_turn 2000", "BEGIN", "INFO max_memory 230000000", "TURN 0,0"):
        brain.answer(line)
    assert seen == [(pytest.approx(101.92), 100_000_000), (pytest.approx(101.92), 20_000_000)]


@pytest.fixture
def engine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "engine.py").write_text(ENGINE)
    return lambda fault="none": f"gomocup:./engine.py {fault}:ms=70"


@pytest.mark.parametrize(("fault", "starts"), [("none", 1), ("old", 2), ("bare", 1)])
def test_an_outside_engine_plays_a_match_one_game_at_a_time(engine, fault, starts, tmp_path):
    match = c3d.play_match(
        engine(fault), "heuristic", 2, game="gomoku:shape=7x6", opening=0, seed=0
    )
    received = (tmp_path / "received").read_text().splitlines()
    assert match.score < 0.5
    assert received[:2] == ["RECTSTART 7,6", "INFO timeout_turn 70"]
    assert [received.count(x) for x in ("RECTSTART 7,6", "BEGIN", "BOARD")] == [starts, 1, 1]
    assert sum(line.startswith("TURN") for line in received) > 6


def test_an_outside_engine_is_sent_the_stones_by_turns(engine, tmp_path, rng):
    agent = c3d.load_agent(engine())
    assert agent.moves(reference.place(agent.game, [0], [1, 16]), rng).tolist() == [2]
    agent.close()
    received = (tmp_path / "received").read_text().splitlines()
    assert received[-6:] == ["BOARD", "1,1,2", "0,0,1", "1,0,2", "DONE", "END"]


@pytest.mark.parametrize(
    ("fault", "game", "cause"),
    [
        ("cheats", "gomoku:shape=7x6", "played 7,0, which is not a legal move"),
        ("fails", "gomoku", "answered 'ERROR no memory' in place of a move"),
        ("refuses", "gomoku", "answered START 15 with 'UNKNOWN what"),
        ("none", "qubic", "plays five in a row on a flat board, not qubic"),
    ],
)
def test_an_outside_engines_fault_is_named(engine, fault, game, cause):
    with pytest.raises(c3d.C3DError, match=cause):
        c3d.play_match(engine(fault), "random", 2, game=game, opening=0)


def test_our_manager_plays_our_engine(cli):
    ours = f"gomocup:{sys.executable} -m c3d brain heuristic"
    report = json.loads(cli("arena", ours, "random", "--games", 2, "--json").stdout)
    assert (report["game"], report["matches"][0]["score"]) == ("gomoku", 1)


TALKATIVE = """
import sys, c3d
class Noisy(c3d.Agent):
    def label(self, boards, rng):
        print("thinking"), print("OK", file=sys.stderr)
        return c3d.Labels(rng.random(boards.shape))
"""


@pytest.mark.parametrize(("agent", "replies"), [("talkative.Noisy", 2), ("nobody", 0)])
def test_all_that_is_no_reply_starts_with_message(agent, replies, tmp_path):
    """With standard error joined to the replies, as Piskvork has it, and kernels to compile."""
    (tmp_path / "talkative.py").write_text(TALKATIVE)
    said = subprocess.run(
        [sys.executable, "-m", "c3d", "brain", agent],
        input="START 9\nBEGIN\n",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)},
        check=False,
    ).stdout.splitlines()
    assert len([line for line in said if not line.startswith("MESSAGE ")]) == replies
    assert ("MESSAGE First use" if replies else "MESSAGE c3d: unknown agent") in "\n".join(said)


def test_a_bare_cr_is_answered_and_end_stops_a_search_with_no_move():
    command = [sys.executable, "-m", "c3d", "brain"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as brain:
        try:
            brain.stdin.write(b"START 15\r")
            assert brain.stdout.readline().strip() == b"OK"
            brain.stdin.write(b"INFO timeout_turn 3000000\rABOUT\rTURN 7,7\r")
            assert brain.stdout.readline().startswith(b"name=")
            brain.stdin.write(b"END\r")
            assert (brain.wait(120), brain.stdout.read()) == (0, b"")
        finally:
            brain.kill()


def test_a_move_that_was_asked_for_during_start_up_has_less_time(monkeypatch):
    brain, deadlines = Brain(AgentSpec.parse("gomoku"), np.random.default_rng(0)), []
    brain.answer("START 9")
    run = PuctSearch.run

    def noting(search, boards, predicted, budget):
        deadlines.append(budget.deadline)
        return run(search, boards, predicted, budget._replace(deadline=0))

    monkeypatch.setattr(PuctSearch, "run", noting)
    monkeypatch.setattr(time, "perf_counter", lambda: 100.0)
    for line in ("INFO timeout_turn 2000", "BEGIN", "TURN 0,0"):
        brain.answer(line, sent_at=99.0)
    assert deadlines == pytest.approx([100.92, 101.92])


NO_COMPILING = """
import numpy as np
from c3d.agents.spec import AgentSpec
from c3d.interop.gomocup import Brain
from c3d.jit.cache import KernelCache
brain = Brain(AgentSpec.parse("gomoku"), np.random.default_rng(0))
brain.answer("START 15")
load = KernelCache.load_overload
KernelCache.load_overload = lambda cache, *more: (print(cache._name), load(cache, *more))[1]
brain.answer("INFO timeout_turn 400")
for stones in (0, 1, 2, 3, 4):  # from a quiet position to one that is lost
    for line in ("BOARD", *(f"{5 + x},7,2" for x in range(stones)), "0,0,1", "DONE"):
        brain.answer(line)
"""


def test_start_loads_every_kernel_that_a_move_needs():
    assert subprocess.check_output([sys.executable, "-c", NO_COMPILING], text=True) == ""
