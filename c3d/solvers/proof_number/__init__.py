"""Deep proofs: proof-number search near the root, led by a network, and fast solvers below."""
