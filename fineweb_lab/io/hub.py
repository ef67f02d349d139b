"""Files of datasets on the Hugging Face Hub."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeVar

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.io import downloads
from fineweb_lab.io.files import BadFileError

T = TypeVar("T")
PREFIX = "hf://datasets/"


def download_dataset_file(location: str, folder: Path) -> Path:
    """Fetch one file with the Hub's client, past its cache, so that it can be deleted once read."""
    from huggingface_hub import hf_hub_download

    dataset, revision, path = _resolved(location)
    options: Any = {"repo_type": "dataset", "revision": revision, "local_dir": folder}
    return Path(patiently(location, lambda: hf_hub_download(dataset, path, **options)))


def download_dataset_span(location: str, file: IO[bytes], span: downloads.Span) -> int:
    """The client has no call for a part of a file, but gives its address and the credentials."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    dataset, revision, path = _resolved(location)
    url = hf_hub_url(dataset, path, repo_type="dataset", revision=revision)
    try:
        return downloads.download_span(url, file, span, build_hf_headers())
    except LabError:
        with hub_errors(location):  # Which can tell a gated dataset from a missing one.
            get_hf_file_metadata(url)
        raise


def _resolved(location: str) -> tuple[str, str, str]:
    """Return the dataset, the revision and the path."""
    from huggingface_hub import HfFileSystem

    if pinned := re.fullmatch(rf"{PREFIX}(.+?)@([0-9a-f]{{40}})/(.+)", location):
        return pinned[1], pinned[2], pinned[3]
    found: Any = patiently(location, lambda: HfFileSystem().resolve_path(location))
    return found.repo_id, found.revision, found.path_in_repo


def patiently(what: str, call: Callable[[], T]) -> T:
    with hub_errors(what):
        return unthrottled(what, call)


def unthrottled(what: str, call: Callable[[], T]) -> T:
    """Call the Hub's client, which resumes a broken connection but gives up on a busy server."""
    from huggingface_hub import errors

    failures = 0
    while True:
        failures += 1
        try:
            return call()
        except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
            # A throttled HEAD is raised as a file that is not in the cache.
            answer: Any = getattr(error, "response", getattr(error.__cause__, "response", None))
            is_busy = answer is not None and answer.status_code in downloads.RETRY_STATUSES
            if not is_busy or failures >= downloads.THROTTLED_ATTEMPTS:
                raise
            cause = f"{what}: the Hub answered {answer.status_code}"
            downloads.back_off(failures, answer.headers.get("Retry-After", ""), cause)


@contextmanager
def hub_errors(what: str) -> Iterator[None]:
    import httpx
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise LabError(
            f"{what} is gated. Accept its terms on huggingface.co, then run `hf auth login`."
        ) from None
    except errors.RepositoryNotFoundError:
        raise LabError(
            f"The Hub has no dataset {what} that you may read. Check source.dataset=, "
            "and run `hf auth login` if it is private."
        ) from None
    except errors.RevisionNotFoundError:
        raise LabError(f"{what} has no such revision. Check source.revision=.") from None
    except errors.RemoteEntryNotFoundError:
        raise BadFileError(f"The Hub lacks a file or folder of {what}. Check its card.") from None
    except (OSError, ValueError, httpx.HTTPError) as error:
        raise LabError(
            f"Cannot read {what} from the Hugging Face Hub: {first_line(error)}. "
            "Check the network and run again; finished files are kept."
        ) from None
