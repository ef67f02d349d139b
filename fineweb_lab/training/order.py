"""The token order: which tokens each training step sees.

The noise between two runs comes mostly from which text each step sees, and sharing a seed does not
share that: drop one document and every later batch shifts. So a piece of text is hashed to its
step. Two variants then see the same text at the same step wherever both keep it.

A copy that `repeat` adds has a priority and steps of its own, as its row would in a shuffled
corpus. The first row keeps the document's, and so stays paired with a variant that has no copies.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from fineweb_lab.tokens.draws import draw_holding, scramble
from fineweb_lab.training.seeds import GOLDEN, priorities

Array = NDArray[Any]
Shards = Callable[[], Iterable[Array]]
"""Gives a corpus's documents a shard at a time, as often as it is called."""
FIRST_LOOK = 1.25
"""Budgets of documents to load at first. Large batches fill every step well within this."""
PATIENCE = 32
"""How often a copy may draw a step that already has its text."""
PIECE = np.dtype([("file", "<i4"), ("row", "<i4"), ("start", "<i4"), ("length", "<i4")])
_scramble = njit(cache=True, inline="always")(scramble)


@dataclass(frozen=True)
class Order:
    pieces: Array
    """Step by step. A step's pieces, laid end to end, are its sequences."""
    step_starts: Array
    epochs: float
    """How often the corpus was gone through. Up to 1, no token was seen twice."""
    share_read: float
    """The share of the priority list within which nine tenths of the tokens were found."""


def drop_at_random(shards: Shards, tokens_kept: int, seed: int) -> Shards:
    """Return the placebo's documents: a draw, new for each seed, of at least `tokens_kept`."""
    last = draw_holding(
        tokens_kept, lambda: ((_placebo_draws(d["id"], seed), d["length"]) for d in shards())
    )
    return lambda: (d[_placebo_draws(d["id"], seed) <= last] for d in shards())


def candidates(
    documents: Array, kept: float, epochs: float, seed: int, start: float = 0, end: float = 1
) -> Array:
    """Return those of a shard that a long run may need, of the share that its placebo keeps."""
    last = _draw_at(FIRST_LOOK * epochs, start)
    early = documents.compress(_row_priorities(documents, seed, start, end) <= last)
    return early.compress(_placebo_draws(early["id"], seed) <= _draw_at(kept))


def row_ids(documents: Array) -> Array:
    """Return the documents' ids, with another for each added copy."""
    ids, copies = documents["id"], _copies(documents)
    if not copies.any():
        return ids
    return np.where(copies > 1, scramble(ids + copies.astype(np.uint64) * GOLDEN), ids)


def step_of(ids: Array, steps: int, seed: int) -> Array:
    """Return a step for each document, whatever its priority and its pieces' own steps."""
    draws = scramble(scramble(ids - GOLDEN) + np.uint64(seed))
    return (draws % np.uint64(steps)).astype(np.int64)


def rooms(portions: Sequence[int], steps: int, sequence: int) -> list[Array]:
    """Return, for each portion of a run, how many tokens it has in each step.

    Each gets whole sequences, spread evenly, so that a small portion is not read in scraps.
    """
    ranks = np.argsort(np.argsort(np.arange(steps, dtype=np.uint64) * GOLDEN))

    def filled(tokens: int) -> Array:
        rounds, rest = divmod(tokens, steps * sequence)
        return np.asarray(rounds * sequence + np.clip(rest - ranks * sequence, 0, sequence))

    return list(np.diff([filled(end) for end in accumulate(portions, initial=0)], axis=0))


def plan_order(
    shards: Shards,
    steps: int,
    step_tokens: int | Array,
    sequence: int,
    seed: int,
    start: float = 0,
    spread: float = 1,
    end: float = 1,
) -> Order:
    """Give each step exactly its `step_tokens`, in pieces no longer than a sequence.

    No token comes twice unless the corpus is smaller than the budget. Its documents lie between
    the shares `start` and `end` of the priority list. It reads one in `spread` of a document's
    pieces, and the others only if it runs short.
    """
    total = sum(int(documents["length"].sum(dtype=np.int64)) for documents in shards())
    if not total:
        raise ValueError("an empty corpus has no order")
    room = np.full(steps, step_tokens, np.int64)
    used, epochs = np.flatnonzero(room), int(room.sum()) / total
    # Only the head of the priority list is loaded, so memory follows the budget, not the corpus.
    share = FIRST_LOOK * epochs * spread
    slots = np.pad(room[used], (0, round(len(used) * (spread - 1))))
    ranks = partial(_row_priorities, seed=seed, start=start, end=end)
    while True:
        last = _draw_at(share, start)
        documents = np.concatenate([d[ranks(d) <= last] for d in shards()])
        documents = documents[_by_priority(documents, ranks(documents))]
        rows = np.ascontiguousarray(row_ids(documents)), _copies(documents) > 0
        taken = _fill_steps(documents, *rows, slots.copy(), sequence, np.uint64(seed), share >= 1)
        if len(taken):
            break
        share *= 2
    taken[:, 0] = used[taken[:, 0]]
    pieces, step_starts, deep = _by_step(taken, documents, steps, sequence)
    share_read = int(ranks(documents[deep : deep + 1])[0]) / 2**64
    return Order(pieces, step_starts, epochs, share_read)


def merged(orders: Sequence[Order], sequence: int) -> Order:
    """Join the orders of a run's portions, step by step."""
    if len(orders) == 1:
        return orders[0]
    pieces = np.concatenate([order.pieces for order in orders])
    counts = [np.diff(order.step_starts) for order in orders]
    steps = np.concatenate([np.repeat(np.arange(len(own)), own) for own in counts])
    ordered = sorted(orders, key=lambda order: order.share_read)
    found = np.cumsum([order.pieces["length"].sum(dtype=np.int64) for order in ordered])
    return Order(
        pieces[np.argsort(2 * steps + (pieces["length"] < sequence), kind="stable")],
        np.sum([order.step_starts for order in orders], 0),
        max(order.epochs for order in orders),
        ordered[np.searchsorted(found, found[-1] * 9 // 10)].share_read,
    )


def _draw_at(share: float, start: float = 0) -> np.uint64:
    """Return the draw at a share of the way from `start` to the end."""
    return np.uint64(min(int((share + start * max(1 - share, 0)) * 2**64), 2**64 - 1))


def _placebo_draws(ids: Array, seed: int) -> Array:
    return scramble(ids ^ scramble(np.array([seed + 1], np.uint64) * GOLDEN))


def _copies(documents: Array) -> Array:
    has_any = "copy" in (documents.dtype.names or ())
    return documents["copy"] if has_any else np.zeros(len(documents), np.int8)


def _row_priorities(documents: Array, seed: int, start: float, end: float) -> Array:
    """Spread the added copies over the part of the list in which their documents lie."""
    keys, added = priorities(row_ids(documents), seed), _copies(documents) > 1
    width = np.uint64(max(end - start, 0) * (2**32 - 1))
    keys[added] = _draw_at(start) + (keys[added] >> np.uint64(32)) * width
    return keys


def _by_priority(documents: Array, keys: Array) -> Array:
    """Sort documents, and those that share an id by content, so that sharding cannot matter."""
    order = np.argsort(keys)
    keys = keys[order]
    repeats = np.flatnonzero(keys[1:] == keys[:-1])
    tied = np.union1d(repeats, repeats + 1)
    order[tied] = order[tied][np.lexsort((documents["content"][order[tied]], keys[tied]))]
    return order


@njit(cache=True)
def _fill_steps(
    documents: Array,
    ids: Array,
    has_copies: Array,
    room: Array,
    sequence: int,
    seed: np.uint64,
    is_all: bool,
) -> Array:
    """Return rows of step, document, start and length, in the order in which they were taken.

    Return none if steps ran short and there are more documents to load.
    """
    texts, lengths = documents["id"], documents["length"]
    steps, open_steps = len(room), np.count_nonzero(room)
    taken = np.empty(((room.sum() // sequence + 2 * steps) * 2, 4), np.int32)
    repeats = is_all and (room.sum() > lengths.sum() or has_copies.any())
    placed = {np.uint64(0)}  # If pieces repeat, a hash of each with each step that has it.
    count, epoch = 0, 0
    while open_steps:
        salt = _scramble(_scramble(seed + GOLDEN) + np.uint64(epoch))
        spare = lengths.sum() - room.sum()
        # The second pass meets the pieces that the first took again, in the same order.
        cursor, first_pass_end = count, count
        for leftovers in (False, True):
            for document in range(len(ids)):
                if not open_steps:
                    break
                is_copied = has_copies[document]
                for start in range(0, lengths[document], sequence):
                    end = min(start + sequence, lengths[document])
                    draw = _scramble(_scramble(ids[document] ^ salt) + np.uint64(start))
                    piece, clashes = _scramble(texts[document]) + np.uint64(start * steps), 0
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
                        may_clash = (epoch > 0 or is_copied) and epoch < steps
                        if size and may_clash and piece + np.uint64(step) in placed:
                            # A copy looks for another step, and is passed over if it can be spared.
                            clashes += 1
                            if clashes < PATIENCE:
                                size = 0
                            elif is_copied or spare >= end - start:
                                spare -= end - start
                                break
                        if size:
                            if repeats or is_copied:
                                placed.add(piece + np.uint64(step))
                            if count == len(taken):
                                taken = np.concatenate((taken, taken[: count // 4 + 1]))
                            taken[count, 0], taken[count, 1] = step, document
                            taken[count, 2], taken[count, 3] = start, size
                            count, start, room[step] = count + 1, start + size, room[step] - size
                            open_steps -= room[step] == 0
                        if not leftovers:
                            break
                        # Drawing until a step has room keeps variants agreed on leftovers too.
                        draw = _scramble(draw + GOLDEN)
            if open_steps and not is_all:
                return taken[:0]
            first_pass_end = count
        epoch += 1
    return taken[:count]


@njit(cache=True)
def _by_step(taken: Array, documents: Array, steps: int, sequence: int) -> tuple[Array, Array, int]:
    """Group pieces by step, and find the document by which nine tenths of the tokens are taken.

    Whole sequences go first in a step, so that no shorter piece can shift them.
    """
    ends, used = np.zeros(2 * steps + 1, np.int64), np.zeros(len(documents), np.int64)
    for step, document, _, length in taken:
        ends[2 * step + (length < sequence) + 1] += 1
        used[document] += length
    ends, used = np.cumsum(ends), np.cumsum(used)
    step_starts, pieces = ends[::2].copy(), np.empty(len(taken), PIECE)
    for step, document, start, length in taken:
        bucket = 2 * step + (length < sequence)
        piece = pieces[ends[bucket]]
        piece.file, piece.row = documents[document].file, documents[document].row
        piece.start, piece.length = start, length
        ends[bucket] += 1
    return pieces, step_starts, int(np.searchsorted(used, used[-1] * 9 // 10))
