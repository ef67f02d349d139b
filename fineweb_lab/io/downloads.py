"""Downloads that are polite to the server, resume after a break, and fail with a remedy."""

import random
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit, urlunsplit

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.io.files import BadFileError

RETRY_STATUSES = {408, 429, 500, 502, 503, 504}
# Common Crawl asks for many retries, at most one a second (status.commoncrawl.org).
FIRST_WAIT_SECONDS = 1.0
LONGEST_WAIT_SECONDS = 30.0
THROTTLED_ATTEMPTS = 100
UNREACHABLE_ATTEMPTS = 3
COMMON_CRAWL_CONNECTIONS = 10
"""What its own downloader, cc-downloader, advises."""
REQUEST_BYTES = 32 << 20
HEADERS = {"User-Agent": "fineweb_lab", "Accept-Encoding": "identity"}

Span = tuple[int, int]
"""A file's bytes from one offset up to another."""
_MAY_HIDE = re.compile(r"[@?#\s]|:///")
"""Looking for these is quicker than parsing, and a crawl lists millions of files."""
_listeners: list[Callable[[str], object]] = []


class NoRangesError(LabError):
    """A server that was asked for a part of a file sends all of it."""


def without_credentials(url: str) -> str:
    """Return a URL that is safe to print or store: no password and no signed query."""
    if "://" not in url or (url[0].islower() and not _MAY_HIDE.search(url)):
        return url
    parts = urlsplit(url)
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, "", ""))


def is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def is_common_crawl(url: str) -> bool:
    """Whether it is a file of Common Crawl's web server, or of a mirror."""
    return is_http(url) and "/crawl-data/" in url


def download(url: str, target: Path, remedy: str = "Check the address and the network.") -> None:
    """Copy an HTTP or fsspec URL to a local file."""
    with _explained(url, remedy):
        if is_http(url):
            with target.open("wb") as file:
                _copy_http(url, file)
        else:
            import fsspec

            filesystem, path = fsspec.url_to_fs(url)
            filesystem.get_file(path, str(target))


def download_span(url: str, file: IO[bytes], span: Span, headers: Mapping[str, str] = {}) -> int:
    """Append some of a URL's bytes to a file, and return the size of the whole."""
    with _explained(url):
        if is_http(url):
            return _size(_copy_http(url, file, span, headers))
        import fsspec

        filesystem, path = fsspec.url_to_fs(url)
        size = int(filesystem.size(path))
        end = min(span[1], size)
        for start in range(span[0], end, REQUEST_BYTES):
            file.write(filesystem.cat_file(path, start=start, end=min(start + REQUEST_BYTES, end)))
        return size


def details(url: str) -> dict[str, Any]:
    """Return a web server's `size` and `ETag` for a file. Unlike fsspec, this waits if told to."""
    with _explained(url):
        headers = _copy_http(url, None)
    return {"size": _size(headers), "ETag": headers.get("ETag")}


def _size(headers: Mapping[str, str]) -> int:
    size = headers.get("Content-Range", headers.get("Content-Length", "")).rpartition("/")[2]
    return int(size) if size.isdigit() else 0


@contextmanager
def _explained(url: str, remedy: str = "Check the address and the network.") -> Iterator[None]:
    try:
        yield
    except LabError:
        raise
    except Exception as error:  # Each fsspec backend raises its own types.
        kind = BadFileError if isinstance(error, FileNotFoundError) else LabError
        raise kind(
            f"Cannot download {without_credentials(url)}: {first_line(error)}. {remedy}"
        ) from None


def hub_file(repository: str, filename: str, revision: str | None, remedy: str) -> Path:
    """Return a file of a model on the Hugging Face Hub, from the Hub client's cache if there."""
    from huggingface_hub import hf_hub_download

    quiet_hub()
    try:
        return Path(hf_hub_download(repository, filename, revision=revision))
    except Exception as error:  # The client raises its own errors, its transport's and OSError.
        raise LabError(
            f"Cannot download {filename} of {repository} from the Hugging Face Hub "
            f"({type(error).__name__}). {remedy}"
        ) from None


def quiet_hub() -> None:
    from huggingface_hub.utils import logging
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    logging.set_verbosity_error()


def _copy_http(
    url: str, file: IO[bytes] | None, span: Span | None = None, given: Mapping[str, str] = {}
) -> Mapping[str, str]:
    """Return the headers of the answer. Without a file, only those are asked for."""
    import requests

    origin, shown = file.tell() if file else 0, without_credentials(url)
    start, last = (span[0], str(span[1] - 1)) if span else (0, "")
    # Common Crawl answers 403 to a client that it is limiting.
    passing = RETRY_STATUSES | ({403} if is_common_crawl(url) else set())
    validator, failures, answered = None, 0, False
    while True:
        have, retry_after = file.tell() - origin if file else 0, ""
        headers = {**given, **HEADERS}
        if have or span:
            # With If-Range, a file that changed meanwhile comes whole instead of being spliced.
            headers["Range"] = f"bytes={start + have}-{last}"
            headers |= {"If-Range": validator} if validator else {}
        try:
            with requests.request(
                "GET" if file else "HEAD", url, headers=headers, stream=True, timeout=(15, 60)
            ) as response:
                answered, status = True, response.status_code
                problem = f"the server answered {status} {response.reason}"
                if span and status == 416:  # The file ends before the span.
                    return response.headers
                if span and response.ok and status != 206:
                    raise NoRangesError(
                        f"{shown} came whole, though a part was asked for. It may have changed: "
                        "run the command again."
                    )
                if response.ok:
                    validator = response.headers.get("ETag")
                    if file:
                        file.seek(file.truncate(origin + have * (status == 206)))
                        file.writelines(response.iter_content(1 << 16))
                    return response.headers
                if status not in passing:
                    # The Hub answers 404 for a dataset that one may not read, too.
                    code = response.headers.get("X-Error-Code", "EntryNotFound")
                    is_gone = status in (404, 410) and code == "EntryNotFound"
                    raise (FileNotFoundError if is_gone else OSError)(problem)
                retry_after = response.headers.get("Retry-After", "")
        except requests.RequestException:
            problem = "the connection broke" if answered else "the server cannot be reached"
        failures = 1 if file and file.tell() > origin + have else failures + 1
        if failures >= (THROTTLED_ATTEMPTS if answered else UNREACHABLE_ATTEMPTS):
            raise OSError(f"{problem} ({failures} attempts)")
        back_off(failures, retry_after, f"{shown}: {problem}" if answered else "")


def back_off(failures: int, retry_after: str = "", cause: str = "") -> None:
    """Wait before another attempt: longer each time, and at least as long as the server asked."""
    wait = min(FIRST_WAIT_SECONDS * 1.5 ** (failures - 1), LONGEST_WAIT_SECONDS)
    asked = min(int(retry_after), 600) if retry_after.isdigit() else 0
    wait = max(wait * random.uniform(1, 1.25), asked)
    if cause:
        line = f"{cause}. Retrying in {wait:.0f} s, attempt {failures + 1} of {THROTTLED_ATTEMPTS}."
        print(line, file=sys.stderr, flush=True)
        for listener in _listeners:
            listener(line)
    time.sleep(wait)


@contextmanager
def telling_retries(listener: Callable[[str], object]) -> Iterator[None]:
    """Pass on what is said of retries, for a worker whose output goes to a log."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()
