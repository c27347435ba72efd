"""Every setting of the tree search. "The paper" is Danihelka et al. (2022); see `search.py`."""

from typing import NamedTuple


class SearchParameters(NamedTuple):
    # n in the paper: the visits that the root's moves share.
    simulations: int

    # Q-values enter the policy as sigma(q) = (c_visit + most visits to any move) * c_scale * q.
    # The paper has 50 and 1.0, for Q-values in [0, 1]; ours span [-1, 1]. They are not stretched
    # to the range seen, as in the paper's code, since that magnifies differences that are noise.
    c_visit: float = 50.0
    c_scale: float = 0.4

    # m in the paper is the number of root moves that sequential halving starts with. Here it is
    # one for every few simulations, up to a limit, so that the survivors get more than a glance.
    most_candidates: int = 16
    simulations_per_candidate: int = 4

    # Nodes for the solver to try for a proof in. At a leaf, that is about what one call of the
    # network costs. The root gets more, in proportion to the search that a proof would spare.
    leaf_proof_nodes: int = 40
    root_proof_nodes_per_simulation: int = 5

    @property
    def candidates(self) -> int:
        wanted = self.simulations // self.simulations_per_candidate
        return min(max(wanted, 2), self.most_candidates)

    @property
    def root_proof_nodes(self) -> int:
        return self.root_proof_nodes_per_simulation * self.simulations
