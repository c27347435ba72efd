"""The trainer, which turns a config into an agent by imitation and by self-play.

Start with `loop.py`, which is the algorithm. From there, `self_play.py` plays the games with
the teacher of `agents/mcts.py`, and `examples.py` computes the value targets. `sources.py` puts the
examples into the buffer of `replay.py`, `learner.py` takes gradient steps on the loss of `loss.py`,
and `gatekeeper.py` keeps the best checkpoint. `schedule.py` decides what comes next, and `train.py`
connects all of these.

These terms are used throughout:

    run       one training of one network, with a folder from which it can be resumed
    stage     a part of a run with its own teacher and budget; the stages follow one another
    budget    how long a run lasts: a number of games, or of minutes (a *timed* run)
    teacher   the agent that labels each position with a policy and a value
    example   a labelled position
    variant   the run's game on one of a stage's `shapes` of board
    actor     a thread or process that plays games
    job       a batch of games that one actor plays
    learner   the part of the trainer that updates the network's weights
    step      one update of the weights, from one minibatch
    round     `round_games` consecutive games, whose jobs are given the same weights
    pass      for a stage that plays no games, as many samples as it has examples, times `reuse`
"""
