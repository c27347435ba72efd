"""Pooling: many vectors become one, as when a cell hears all its lines.

Each channel is summed or, `with_maxima`, only the even ones are. The odd ones then take the
largest value, or 0 if that is more. A sum can count threats, but only a maximum tells one strong
threat from many weak ones.
"""

from c3d.jit.compiler import helper
from c3d.nets.kernels.rows import add_sum, clear, send
from c3d.nets.kernels.simd import (
    LANES,
    add,
    converted,
    interleaved,
    larger,
    read,
    where_equal,
    widened,
    write,
    zeros,
)
from c3d.utils.arrays import Array


@helper
def pool(
    with_maxima: bool, source: Array, senders: Array, links: int, out: Array, receivers: Array
) -> None:
    """Take each `source[senders[i]]` into `out[receivers[i]]`, which starts at 0."""
    if not with_maxima:
        send(source, senders, links, out, receivers)
        return
    for j in range(0, out.shape[1], LANES):
        for i in range(links):
            receiver, message = receivers[i], read(source, senders[i], j)
            so_far = read(out, receiver, j)
            write(out, receiver, j, interleaved(add(so_far, message), larger(so_far, message)))


@helper
def pool_all(with_maxima: bool, source: Array, count: int, out: Array) -> None:
    """Set `out[0]` to the pool of the first `count` rows."""
    if not with_maxima:
        clear(out, 1)
        add_sum(source, count, out)
        return
    for j in range(0, out.shape[1], LANES):
        total, highest = widened(zeros(source)), zeros(source)
        for i in range(count):
            row = read(source, i, j)
            total, highest = add(total, widened(row)), larger(highest, row)
        write(out, 0, j, converted(interleaved(total, widened(highest)), out))


@helper
def pool_backward(
    with_maxima: bool,
    source: Array,
    senders: Array,
    links: int,
    pooled: Array,
    receivers: Array,
    d_pooled: Array,
    d_source: Array,
) -> None:
    """Back through `pool`. It uses up `d_pooled`: of equal maxima, the first takes the gradient."""
    if not with_maxima:
        send(d_pooled, receivers, links, d_source, senders)
        return
    nothing = zeros(source)
    for j in range(0, pooled.shape[1], LANES):
        for i in range(links):
            sender, receiver = senders[i], receivers[i]
            message, outcome = read(source, sender, j), read(pooled, receiver, j)
            gradient = read(d_pooled, receiver, j)
            taken = interleaved(gradient, where_equal(message, outcome, gradient, nothing))
            left = interleaved(gradient, where_equal(message, outcome, nothing, gradient))
            write(d_source, sender, j, add(read(d_source, sender, j), taken))
            write(d_pooled, receiver, j, left)
