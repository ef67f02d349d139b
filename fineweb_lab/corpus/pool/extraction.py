"""Main text from HTML, in processes of its own: a page that hangs or crashes costs only itself."""

import atexit
import re
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from functools import cache, partial
from itertools import accumulate
from typing import Any

from fineweb_lab.corpus.formats.records import Page, Record
from fineweb_lab.execution.processes import new_pool
from fineweb_lab.io.files import is_utf8

MAX_NESTING = 2048
"""Browsers flatten pages beyond 512 levels. Extraction time is quadratic in the depth."""
MAX_CPU_SECONDS = 30.0
"""Per page. CPU time does not grow with the machine's load, as time on the clock does."""
BATCH_BYTES, BATCH_RECORDS = 1 << 18, 256
"""A batch is about a tenth of a second's work: long beside sending it, and short beside a file."""

Outcome = tuple[str | None, str | None]
"""The text, or the reason why there is none."""

_CONTAINER = re.compile(
    r"<(/?)(?:div|span|table|[uod]l|blockquote|section|article|font|center|em|strong|[biu])[\s>]",
    re.IGNORECASE,
)


def trafilatura_text(html: str) -> str | None:
    return _trafilatura()(html)


@cache
def _trafilatura() -> Callable[[str], str | None]:
    from trafilatura.settings import Extractor

    from fineweb_lab.corpus.pool import trafilatura_patches

    # FineWeb's options, but for `deduplicate`, by which a page's text depends on earlier pages.
    return partial(trafilatura_patches.extract, options=Extractor(precision=True, comments=False))


def resiliparse_text(html: str, main_content: bool = True) -> str | None:
    from resiliparse.extract.html2text import extract_plain_text

    text = extract_plain_text(html, main_content=main_content, alt_texts=False, list_bullets=False)
    # One line per block, as Trafilatura gives. FineWeb's rules take blank lines for repeated ones.
    return "\n".join(line for line in text.split("\n") if line.strip())


def wet_text(html: str) -> str | None:
    """Return all of a page's text, menus included, as Common Crawl's WET files have it."""
    return resiliparse_text(html, main_content=False)


EXTRACTORS: dict[str, Callable[[str], str | None]] = {
    "trafilatura": trafilatura_text,
    "resiliparse": resiliparse_text,
    "wet": wet_text,
}


def extract_all(
    records: Iterable[Record],
    extract: Callable[[str], str | None],
    processes: int,
    cpu_seconds: float = MAX_CPU_SECONDS,
) -> Iterator[Record]:
    """Yield the records in order, each page replaced by its text or by a reason."""
    sandbox = _Sandbox(extract, processes, cpu_seconds)
    batches = _batches(records)
    queue: deque[tuple[list[Record], Future[list[Outcome]]]] = deque()
    while True:
        while len(queue) < 8 * processes and (batch := next(batches, None)):
            queue.append((batch, sandbox.submit(batch)))
        if not queue:
            return
        batch, future = queue.popleft()
        try:
            outcomes = future.result()
        except BrokenExecutor:
            # Any page in flight may be the cause. Try this batch's pages alone, then go on.
            _pool.cache_clear()
            outcomes = [sandbox.alone(record) for record in batch if record.page]
            queue = deque((waiting, sandbox.submit(waiting)) for waiting, _ in queue)
        for record, outcome in zip([r for r in batch if r.page], outcomes, strict=True):
            record.page, (record.text, record.dropped) = None, outcome
        yield from batch


def _batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch, size = [], 0
    for record in records:
        batch.append(record)
        size += len(record.page.body if record.page else record.text or "")
        if size >= BATCH_BYTES or len(batch) == BATCH_RECORDS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Sandbox:
    def __init__(self, extract: Callable[[str], str | None], size: int, seconds: float) -> None:
        self.extract, self.size, self.seconds = extract, size, seconds

    def submit(self, batch: list[Record]) -> "Future[list[Outcome]]":
        result: Future[list[Outcome]] = Future()
        pages = [record.page for record in batch if record.page]
        try:
            if pages:
                return _pool(self.size).submit(_extract_batch, self.extract, pages, self.seconds)
            result.set_result([])
        except BrokenExecutor as error:
            result.set_exception(error)
        return result

    def alone(self, record: Record) -> Outcome:
        try:
            return self.submit([record]).result()[0]
        except BrokenExecutor:
            _pool.cache_clear()
            return None, "extractor_failed"


@cache
def _pool(size: int) -> Any:
    atexit.register(_pool.cache_clear)  # loky cannot let a pool go once its own module has gone.
    return new_pool(size, idle_seconds=5)


def _extract_batch(
    extract: Callable[[str], str | None], pages: list[Page], seconds: float
) -> list[Outcome]:
    _load(extract)
    outcomes = []
    for page in pages:
        # Neither signal has a handler, so each ends this process, even inside native code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, 10 * seconds)
        outcomes.append(_extract_page(extract, page))
    signal.setitimer(signal.ITIMER_PROF, 0)
    signal.setitimer(signal.ITIMER_REAL, 0)
    return outcomes


@cache
def _load(extract: Callable[[str], str | None]) -> None:
    extract("<html><body><p>A missing library must not count as a bad page.</p></body></html>")


def _extract_page(extract: Callable[[str], str | None], page: Page) -> Outcome:
    html = decoded(page)
    if _too_deep(html):
        return None, "too_deeply_nested"
    try:
        return extract(html), None
    except Exception:  # Whatever one page provokes, the others go on.
        return None, "extractor_failed"


def decoded(page: Page) -> str:
    from w3lib.encoding import html_to_unicode

    # Servers and templates declare their default charset for any page.
    content_type = "text/html; charset=utf-8" if is_utf8(page.body) else page.content_type
    return html_to_unicode(content_type, page.body)[1]


def _too_deep(html: str) -> bool:
    if html.count("<") <= MAX_NESTING:
        return False
    # Counting tags is quick, but takes unclosed ones and those in scripts for depth.
    depths = accumulate(-1 if closing else 1 for closing in _CONTAINER.findall(html))
    return max(depths, default=0) > MAX_NESTING and _depth(html) > MAX_NESTING


def _depth(html: str) -> int:
    from resiliparse.parse.html import HTMLTree

    tree = HTMLTree.parse(html)
    depth, level = 0, list[Any](filter(None, [tree.body]))
    while level and depth <= MAX_NESTING:
        depth, level = depth + 1, [child for node in level for child in node.child_nodes]
    return depth
