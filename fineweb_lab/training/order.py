"""The token order: which tokens each training step sees.

The noise between two runs comes mostly from which text each step sees, and sharing a seed does not
share that: drop one document and every later batch shifts. So a piece of text is hashed to its
step. Two variants then see the same text at the same step wherever both keep it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fineweb_lab import token_index
from fineweb_lab.training.seeds import rotation

Array = NDArray[Any]
PIECE = np.dtype([("file", "<i4"), ("row", "<i4"), ("start", "<i4"), ("length", "<i4")])
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_mix = njit(cache=True, inline="always")(token_index.mix)


@dataclass(frozen=True)
class Order:
    pieces: Array
    """Step by step. A step's pieces, laid end to end, are its sequences."""
    step_starts: Array
    epochs: float
    """How often the corpus was gone through. Up to 1, no token was seen twice."""
    reach: float
    """The share of the priority list within which nine tenths of the tokens were found."""


def drop_at_random(documents: Array, tokens_kept: int, seed: int) -> Array:
    """Return the placebo's documents: a draw, new for each seed, of at least `tokens_kept`."""
    salt = token_index.mix(np.array([seed + 1], np.uint64) * _GOLDEN)
    order = _sorted_by(token_index.mix(documents["id"] ^ salt), documents)
    count = np.searchsorted(np.cumsum(documents["length"][order], dtype=np.int64), tokens_kept) + 1
    return documents[np.sort(order[:count])]


def plan_order(
    documents: Array, steps: int, step_tokens: int, sequence: int, seed: int, max_epochs: int = 1
) -> Order:
    """Give each step exactly `step_tokens` tokens, in pieces no longer than a sequence."""
    total = int(documents["length"].sum(dtype=np.int64))
    if total * max_epochs < steps * step_tokens:
        raise ValueError(f"{total} tokens cannot fill {steps} steps of {step_tokens}")
    # One priority per document, not per piece: otherwise dropping documents at random would crowd
    # the budget into fewer of them, and the placebo would have a real effect.
    ranked = _sorted_by(_priorities(documents["id"], seed), documents)
    ids, lengths = documents["id"][ranked], documents["length"][ranked]
    taken = _fill_steps(ids, lengths, steps, step_tokens, sequence, np.uint64(seed))
    del ids, lengths
    pieces, step_starts, reach = _by_step(taken, ranked, documents, steps, sequence)
    return Order(pieces, step_starts, steps * step_tokens / total, reach)


def _priorities(ids: Array, seed: int) -> Array:
    # Scrambled again, since deduplication favours ids with a low hash.
    return token_index.mix(ids + _GOLDEN) - np.uint64(rotation(seed))


def _sorted_by(keys: Array, documents: Array) -> Array:
    """Sort by key, and documents that share an id by content, so that sharding cannot matter."""
    order = np.argsort(keys)
    keys = keys[order]
    repeats = np.flatnonzero(keys[1:] == keys[:-1])
    tied = np.union1d(repeats, repeats + 1)
    order[tied] = order[tied][np.lexsort((documents["content"][order[tied]], keys[tied]))]
    return order


@njit(cache=True)
def _fill_steps(
    ids: Array, lengths: Array, steps: int, step_tokens: int, sequence: int, seed: np.uint64
) -> Array:
    """Return rows of step, document, start and length, in the order in which they were taken."""
    room = np.full(steps, step_tokens, np.int64)
    open_steps = steps
    taken = np.empty((steps * (step_tokens // sequence + 2) * 2, 4), np.int32)
    count, epoch = 0, 0
    while open_steps:
        salt = _mix(_mix(seed + _GOLDEN) + np.uint64(epoch))
        # The second pass meets the pieces that the first took again, in the same order.
        cursor, first_pass_end = count, count
        for leftovers in (False, True):
            for document in range(len(ids)):
                if not open_steps:
                    break
                for start in range(0, lengths[document], sequence):
                    end = min(start + sequence, lengths[document])
                    draw = _mix(_mix(ids[document] ^ salt) + np.uint64(start))
                    if (
                        leftovers
                        and cursor < first_pass_end
                        and taken[cursor, 1] == document
                        and taken[cursor, 2] == start
                    ):
                        start += taken[cursor, 3]
                        cursor += 1
                    while start < end and open_steps:
                        step = np.int64(draw % np.uint64(steps))
                        size = min(end - start, room[step])
                        if size:
                            if count == len(taken):
                                taken = np.concatenate((taken, taken[: count // 4 + 1]))
                            taken[count, 0], taken[count, 1] = step, document
                            taken[count, 2], taken[count, 3] = start, size
                            count, start, room[step] = count + 1, start + size, room[step] - size
                            open_steps -= room[step] == 0
                        if not leftovers:
                            break
                        # Drawing until a step has room keeps variants agreed on leftovers too.
                        draw = _mix(draw + _GOLDEN)
            first_pass_end = count
        epoch += 1
    return taken[:count]


@njit(cache=True)
def _by_step(
    taken: Array, ranked: Array, documents: Array, steps: int, sequence: int
) -> tuple[Array, Array, float]:
    """Group pieces by step. Whole sequences go first, so that no shorter piece can shift them."""
    ends = np.zeros(2 * steps + 1, np.int64)
    by_depth = np.zeros(1000, np.int64)
    for step, rank, _, length in taken:
        ends[2 * step + (length < sequence) + 1] += 1
        by_depth[np.int64(rank) * 1000 // len(ranked)] += length
    ends = np.cumsum(ends)
    step_starts = ends[::2].copy()
    pieces = np.empty(len(taken), PIECE)
    for step, rank, start, length in taken:
        bucket, document = 2 * step + (length < sequence), documents[ranked[rank]]
        piece = pieces[ends[bucket]]
        piece.file, piece.row, piece.start, piece.length = (
            document.file,
            document.row,
            start,
            length,
        )
        ends[bucket] += 1
    depth = np.cumsum(by_depth)
    return pieces, step_starts, (np.searchsorted(depth, 0.9 * depth[-1]) + 1) / 1000
