"""A rule of selection. That for play is in `puct.py`, and self-play's in `gumbel_root.py`."""

from typing import Any

import numpy as np

from c3d.jit.compiler import interface
from c3d.mcts.tree import Tree
from c3d.utils.arrays import Array

Rule = Any  # a record that the functions here are registered for
UNTRIED = 0  # in place of an edge: the next move in the node's list

ROOT = np.dtype(
    [
        ("salt", "i8"),  # searches share nodes only if they have the same
        ("node", "i8"),
        ("simulations", "i8"),  # begun so far...
        ("limit", "i8"),  # ...and the most that may be
    ]
)


@interface
def plan_visits(rule: Rule, tree: Tree, roots: Array, number: int) -> int:
    """How many simulations from this root are to wait for the network together."""
    raise NotImplementedError


@interface
def select_at_root(rule: Rule, tree: Tree, node: Any, number: int, visit: int) -> int:
    """The first edge of one of those simulations, or UNTRIED."""
    raise NotImplementedError


@interface
def select(rule: Rule, tree: Tree, node: Any) -> int:
    """The edge to follow from a node below the root, or UNTRIED."""
    raise NotImplementedError
