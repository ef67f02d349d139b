"""Packing token sequences so that a prefix which they share is read only once.

Sorted sequences are laid into a row as a tree, in depth-first order. A token may attend to its
ancestors, and its position is its depth.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os.path import commonprefix

Ids = tuple[int, ...]


@dataclass(frozen=True)
class Window:
    """Tokens that fit the model, the last `scored` of which count towards request `request`."""

    ids: Ids
    scored: int
    request: int


@dataclass
class Row:
    ids: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    """For each token, the place after its last descendant."""
    targets: list[tuple[int, int, int]] = field(default_factory=list)
    """The place whose output predicts a token, the token, and its request."""
    windows: list[Window] = field(default_factory=list)
    _path: list[int] = field(default_factory=list)

    @property
    def branches(self) -> bool:
        return len(self._path) < len(self.ids)

    def shared_with(self, window: Window) -> int:
        if not self.windows:
            return 0
        return len(commonprefix([self.windows[-1].ids[:-1], window.ids[:-1]]))

    def add(self, window: Window, shared: int) -> None:
        inputs, start = window.ids[:-1], len(self.ids)
        self.ids += inputs[shared:]
        self.depths += range(shared, len(inputs))
        self.ends += [len(self.ids)] * (len(inputs) - shared)
        for place in self._path[:shared]:
            self.ends[place] = len(self.ids)
        self._path[shared:] = range(start, len(self.ids))
        predicted = zip(self._path[-window.scored :], window.ids[-window.scored :], strict=True)
        self.targets += [(place, token, window.request) for place, token in predicted]
        self.windows.append(window)


def windows(
    context: Sequence[int], answer: Sequence[int], request: int, limit: int
) -> Iterator[Window]:
    """Cut a request to fit. A long context loses its start; a long answer is split."""
    ids, done = (*context, *answer), len(context)
    while done < len(ids):
        # Later windows of a long text keep half their length as context.
        end = min(done + (limit if done == len(context) else max(limit // 2, 1)), len(ids))
        yield Window(ids[max(end - limit - 1, 0) : end], end - done, request)
        done = end


def pack(pieces: Sequence[Window], usual: int, longest: int) -> list[Row]:
    """Fill rows of about `usual` tokens, and up to `longest` where that saves reading a context."""
    rows = [Row()]
    for window in sorted(pieces, key=lambda piece: piece.ids[:-1]):
        shared = rows[-1].shared_with(window)
        new = len(window.ids) - 1 - shared
        if rows[-1].ids and len(rows[-1].ids) + new > (longest if shared > new else usual):
            rows.append(Row())
            shared = 0
        rows[-1].add(window, shared)
    return rows if pieces else []
