"""The line network and the pattern network as compiled CPU kernels.

Read `../linenet.py` and `../patternnet.py` first: they define the same functions in plain torch.
The kernels are faster because they take one board at a time, so that its activations stay in the
cache. The line network's kernels also skip filled cells and closed lines.

    simd, rows      vector instructions, and the matrix operations that are built from them
    layout          how a module's weights are packed for the kernels
    heads           the policy and value heads, and the gradient of the loss
    line_*          the line network: its weights, its graph, and its forward and backward passes
    quantise        the line network in 16-bit integers
    patternnet      the pattern network

A *step* is the index of a layer. `d_x` is the gradient of the loss with respect to `x`.
"""
