"""The schedule of sequential halving (Karnin, Koren and Somekh, 2013).

The budget is split into equal phases. In each, the remaining candidates are visited in turn, and
then the worse half are dropped. The last phase has two.
"""

import math

from c3d.jit.compiler import inline


@inline
def candidates_in_phase(candidates: int, phase: int) -> int:
    """How many of the first `candidates` remain after `phase` halvings, each rounded up."""
    return math.ceil(candidates / (1 << phase))


@inline
def next_phase(candidates: int, phase: int, progress: float) -> int:
    """The phase of the next round of visits, once this share of the budget is spent."""
    phases = math.ceil(math.log2(candidates))
    is_due = progress * phases >= phase + 1
    return phase + 1 if is_due and phase + 1 < phases else phase
