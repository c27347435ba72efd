"""The search of self-play: Gumbel AlphaZero, on many positions at once.

Danihelka, Guez, Schrittwieser and Silver (2022), "Policy improvement by planning with Gumbel".
Unlike AlphaZero's PUCT, it improves the policy even with very few simulations. In outline:

- At the root, sample a few candidate actions from the network's policy, using Gumbel noise.
- Share the simulations among them by sequential halving, which repeatedly drops the worse half.
- Below the root, choose actions so that their visit counts follow the improved policy.
- Play the best remaining candidate. The improved policy at the root is the training target.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from c3d.games.base import CompiledRules
from c3d.jit.compiler import helper, implements, inline, kernel
from c3d.mcts.runner import (
    PROOF_LOGITS,
    SearchResult,
    Worker,
    limit_forced_roots,
    most_growth,
    new_roots,
    searched_together,
)
from c3d.mcts.search import UNTRIED, Search, Settings, choose_at_root, choose_edge, plan_visits
from c3d.mcts.tree import (
    Size,
    Tree,
    clear,
    fullness,
    has_value,
    is_blunder,
    is_proved,
    new_tree,
    next_prior,
    proving_edge,
    q_value,
    tried_actions,
)
from c3d.nets.inference import Evaluator, Prediction
from c3d.utils import stopping
from c3d.utils.arrays import Array, joined

# Selection below the root (sections 4 and 5 of the paper).
#
# Simulations follow the improved policy, `softmax(logits + sigma(completed Q))`. The Q-values are
# *completed* by giving each unvisited action an estimate, called the mixed value.


class Sigma(NamedTuple):
    """Q-values enter the policy as sigma(q) = (c_visit + most visits to any action) * c_scale * q.

    The paper uses 50 and 1.0 for Q-values in [0, 1], whereas ours span [-1, 1]. The paper's code
    also rescales the Q-values to the range seen at each node. We do not, because that magnifies
    differences that are only noise.
    """

    c_visit: float = 50.0
    c_scale: float = 0.4


class Completion(NamedTuple):
    mixed_value: float  # v_mix: the Q-value of each unvisited action
    sigma_slope: float  # sigma(q) is this times q


@helper
def complete_q_values(tree: Tree, node: Any, sigma: Sigma) -> Completion:
    """Compute the node's mixed value, and the slope of sigma.

    The mixed value is a weighted mean. The network's value has weight 1, and the mean Q-value of
    the visited actions (weighted by their priors) has a weight equal to their total visits.
    """
    visits = most_visits = 0
    visited_prior = weighted_q = 0.0
    index = node.edge
    while index:
        edge = tree.edges[index]
        if edge.visits and not is_blunder(tree, edge):
            visits += edge.visits
            most_visits = max(most_visits, edge.visits)
            visited_prior += edge.prior
            weighted_q += edge.prior * q_value(tree, edge)
        index = edge.next
    summed_q = visits * weighted_q / visited_prior if visits else 0.0
    mixed_value = (node.raw_value + summed_q) / (1 + visits)
    return Completion(mixed_value, sigma.c_scale * (sigma.c_visit + most_visits))


@inline
def completed_q(tree: Tree, edge: Any, mixed_value: float) -> float:
    return q_value(tree, edge) if has_value(tree.nodes[edge.child]) else mixed_value


@helper
def most_lagging(tree: Tree, node: Any, sigma: Sigma) -> int:
    """The edge whose share of the visits lags furthest behind the improved policy, or UNTRIED."""
    if node.edge == 0 or node.action_count == 1:
        return int(node.edge)
    mixed_value, slope = complete_q_values(tree, node, sigma)
    tried = tried_actions(tree, node.edge)
    top_q, index = mixed_value if tried < node.action_count else -1.0, node.edge
    while index:
        top_q = max(top_q, completed_q(tree, tree.edges[index], mixed_value))
        index = tree.edges[index].next

    # Sum the improved policy's weights, to normalise it. Subtracting `top_q` keeps exp finite.
    likeliest = total = 0.0
    if (
        tried < node.action_count
    ):  # untried actions share a Q-value, so only the likeliest can be chosen
        factor = math.exp(slope * (mixed_value - top_q))
        total = likeliest = factor * next_prior(tree, node, node.edge)
        for rank in range(tried + 1, node.listed):
            total += factor * tree.priors[node.list + rank]
    index = node.edge
    while index:
        edge = tree.edges[index]
        total += edge.prior * math.exp(slope * (completed_q(tree, edge, mixed_value) - top_q))
        index = edge.next

    chosen, largest_lag = UNTRIED, likeliest / total if tried < node.action_count else -math.inf
    index = node.edge
    while index:
        edge = tree.edges[index]
        weight = edge.prior * math.exp(slope * (completed_q(tree, edge, mixed_value) - top_q))
        lag = weight / total - edge.visits / node.visits
        if lag > largest_lag and not is_blunder(tree, edge):
            chosen, largest_lag = int(index), lag
        index = edge.next
    return chosen


# The schedule of sequential halving (Karnin, Koren and Somekh, 2013).
#
# The budget is split into equal phases. In each, the remaining candidates are visited in turn, and
# then the worse half are dropped. The last phase has two.


@inline
def candidates_in_phase(candidates: int, phase: int) -> int:
    """How many of the initial `candidates` remain after `phase` halvings, each rounded up."""
    return math.ceil(candidates / (1 << phase))


@inline
def next_phase(candidates: int, phase: int, progress: float) -> int:
    """The phase of the next batch of visits, given the share `progress` of the budget spent."""
    phases = math.ceil(math.log2(candidates))
    is_due = progress * phases >= phase + 1
    return phase + 1 if is_due and phase + 1 < phases else phase


# Selection at the root.
#
# The candidates are the actions with the highest `g + logits`, where `g` is Gumbel noise. That
# samples from the policy without replacement (the Gumbel-top-k trick of Kool et al., 2019). They
# are then ranked by `g + logits + sigma(completed Q)`, and share the simulations by sequential
# halving.

_LOWEST_LOGIT = -50.0  # relative to the best logit; the floor lets a proof outweigh any prior


class Gumbel(NamedTuple):
    """The Gumbel selection rule, with the state of sequential halving at each root."""

    sigma: Sigma
    # Multiplies sigma where the root ranks its candidates. In the paper it is 1. With more, games
    # are decided by the values, while the target stays soft, so that their noise matters less.
    root_gain: float
    candidates: int  # m in the paper: how many actions sequential halving starts with
    phases: Array  # [roots] how many halvings have been done
    # The next four arrays are [roots, actions], indexed by action.
    logits: Array  # the network's, shifted so that the largest is 0
    gumbel_logits: Array  # g + logits
    sigma_q: Array  # sigma(completed Q): what the search adds to each logit
    edges: Array  # the root's edge for each action, or UNTRIED
    # [roots, actions] a list of each root's actions, led by the remaining candidates, best first.
    ranking: Array


def new_gumbel(
    sigma: Sigma, root_gain: float, candidates: int, logits: Array, gumbel: Array
) -> Gumbel:
    logits = np.maximum(logits - logits.max(axis=1, keepdims=True), _LOWEST_LOGIT)
    return Gumbel(
        sigma,
        root_gain,
        candidates,
        phases=np.zeros(len(logits), np.int64),
        logits=logits,
        gumbel_logits=np.add(logits, gumbel, dtype=np.float32),
        sigma_q=np.empty(logits.shape),
        edges=np.zeros(logits.shape, np.uint32),
        ranking=np.empty(logits.shape, np.uint16),
    )


@inline
def _loses(tree: Tree, edge: int) -> bool:
    return edge != UNTRIED and is_blunder(tree, tree.edges[edge])


@inline
def _update_sigma_q(rule: Gumbel, tree: Tree, node: Any, number: int) -> None:
    sigma_q = rule.sigma_q[number]
    mixed_value, slope = complete_q_values(tree, node, rule.sigma)
    for action in range(len(sigma_q)):
        sigma_q[action] = slope * mixed_value
    index = node.edge
    while index:
        edge = tree.edges[index]
        q = completed_q(tree, edge, mixed_value)
        is_decisive = abs(tree.nodes[edge.child].exact) == 1
        rule.edges[number, edge.action] = index
        sigma_q[edge.action] = (slope + PROOF_LOGITS * is_decisive) * q
        index = edge.next


@helper
def _rank_candidates(rule: Gumbel, tree: Tree, node: Any, number: int) -> None:
    """Bring `sigma_q` up to date, and sort the remaining candidates, best first."""
    ranking, edges = rule.ranking[number], rule.edges[number]
    gumbel_logits, sigma_q = rule.gumbel_logits[number], rule.sigma_q[number]
    if not node.edge:  # nothing has been tried yet, so start from the root's list
        for rank in range(node.action_count):
            ranking[rank] = tree.actions[node.list + rank]
    _update_sigma_q(rule, tree, node, number)
    remaining = candidates_in_phase(min(rule.candidates, node.action_count), rule.phases[number])
    for i in range(remaining):
        if _loses(tree, edges[ranking[i]]):  # replace it with the next action not proved to lose
            for spare in range(remaining, node.action_count):
                if not _loses(tree, edges[ranking[spare]]):
                    ranking[i], ranking[spare] = ranking[spare], ranking[i]
                    break
        for k in range(i, 0, -1):  # insertion sort
            above, below = ranking[k - 1], ranking[k]
            lead = rule.root_gain * (sigma_q[below] - sigma_q[above])
            if lead > gumbel_logits[above] - gumbel_logits[below]:
                ranking[k - 1], ranking[k] = below, above


@implements(plan_visits, Gumbel)
@inline
def _plan_visits(rule: Gumbel, tree: Tree, roots: Array, number: int) -> int:
    """One visit for each remaining candidate. Their subtrees are separate, so none collide."""
    root = roots[number]
    node = tree.nodes[root.node]
    candidates = min(rule.candidates, node.action_count)
    _rank_candidates(rule, tree, node, number)
    if root.simulations:
        progress = root.simulations / root.limit
        rule.phases[number] = next_phase(candidates, rule.phases[number], progress)
    return candidates_in_phase(candidates, rule.phases[number])


@implements(choose_at_root, Gumbel)
@inline
def _choose_at_root(rule: Gumbel, tree: Tree, node: Any, number: int, visit: int) -> int:
    """The candidate's edge, or UNTRIED if it has none yet.

    That expands the right action, because the root's list is sorted by `g + logits`, and the
    untried actions all have the same Q-value.
    """
    return int(rule.edges[number, rule.ranking[number, visit]])


@implements(choose_edge, Gumbel)
@inline
def _choose_edge(rule: Gumbel, tree: Tree, node: Any) -> int:
    return most_lagging(tree, node, rule.sigma)


@kernel
def finish_roots(
    rule: Gumbel,
    tree: Tree,
    roots: Array,
    logits: Array,
    values: Array,
    actions: Array,
    proved: Array,
) -> None:
    """Write each root's improved policy, value and action, and whether it is proved.

    The action is the best remaining candidate or, at a proved root, the action that proves it. The
    root's value is that action's Q-value.
    """
    for number, root in enumerate(roots):
        node = tree.nodes[root.node]
        _rank_candidates(rule, tree, node, number)
        for action in range(logits.shape[1]):
            logits[number, action] = -np.inf
        for action in rule.ranking[number, : node.action_count]:
            logits[number, action] = rule.logits[number, action] + rule.sigma_q[number, action]
        proved[number] = is_proved(node)
        actions[number], values[number] = rule.ranking[number, 0], node.value
        best = proving_edge(tree, node) if proved[number] else rule.edges[number, actions[number]]
        if best:
            edge = tree.edges[best]
            actions[number] = edge.action
            if has_value(tree.nodes[edge.child]):
                values[number] = q_value(tree, edge)


# The number of candidates grows with the budget, so that those that survive the halvings get
# several visits each.
_SIMULATIONS_PER_CANDIDATE = 4
_MOST_CANDIDATES = 16
# The tree has room for up to this many searches of the worst-case size. Most searches take about a
# third of that size.
_REMEMBERED_SEARCHES = 8
_MOST_REMEMBERED_BYTES = 2**26
# Bounds the work in one call of the kernel, as leaves times actions, because Ctrl-C cannot
# interrupt a kernel.
_ACTIONS_PER_CALL = 2**18


def candidates_for(simulations: int) -> int:
    return min(max(simulations // _SIMULATIONS_PER_CANDIDATE, 2), _MOST_CANDIDATES)


class GumbelSearch:
    """Runs Gumbel searches on batches of positions.

    No search uses the visits of an earlier one. Old nodes stay in the tree only as a cache of the
    network's evaluations.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        rules: CompiledRules,
        simulations: int,
        sigma: Sigma,
        proof_nodes: int,
        root_gain: float = 1.0,
    ) -> None:
        self._worker, self._actions = Worker(evaluator, rules), evaluator.game.actions
        self._simulations, self._sigma, self._root_gain = simulations, sigma, root_gain
        self._settings = Settings(proof_nodes, temperature=1.0, transposes=False)
        self._tree = new_tree(Size(1, 1, 1), Size(0, 0, 0))

    def run(self, boards: Array, predicted: Prediction, gumbel: Array) -> SearchResult:
        """Search unfinished `boards`, given the network's predictions for them.

        `gumbel`, `[B, actions]`, is the noise at the roots. With zeros, the candidates are simply
        the likeliest actions.
        """
        parts = []
        for rows in searched_together(len(boards), self._simulations):
            search = self.grow(boards[rows], predicted.take(rows), gumbel[rows])
            count = len(search.roots)
            found = SearchResult(
                np.empty(search.logits.shape),
                np.empty(count, np.float32),
                np.empty(count, int),
                np.empty(count, bool),
            )
            finish_roots(search.rule, search.tree, search.roots, *found)
            parts.append(found)
        return joined(parts)

    def grow(self, boards: Array, predicted: Prediction, gumbel: Array) -> Search:
        """Run all the simulations, and return the search with its tree."""
        self._make_room(most_growth(self._actions, len(boards), self._simulations))
        candidates = candidates_for(self._simulations)
        rule = new_gumbel(self._sigma, self._root_gain, candidates, predicted.logits, gumbel)
        roots = new_roots(len(boards), self._simulations)
        search = Search(
            self._tree,
            roots,
            boards,
            logits=rule.logits,
            values=predicted.values,
            order=rule.gumbel_logits,
            settings=self._settings,
            rule=rule,
        )
        self._worker.open(search)
        limit_forced_roots(search, 1)
        width = max(len(boards), 1) * candidates
        try:
            while self._worker.run(search, width, 1 + _ACTIONS_PER_CALL // (width * self._actions)):
                stopping.check()
        except BaseException:
            clear(self._tree)  # or its waiting leaves would never be evaluated
            raise
        return search

    def _make_room(self, growth: Size) -> None:
        """Clear the tree if `growth` does not fit, and enlarge it if that is not enough."""
        if fullness(self._tree, growth) > 1:
            clear(self._tree)
        if fullness(self._tree, growth) > 1:
            searches = min(_REMEMBERED_SEARCHES, 2 + _MOST_REMEMBERED_BYTES // growth.bytes)
            self._tree = new_tree(Size(*(searches * x for x in growth)), Size(0, 0, 0))
