"""A language model as the judge of documents, behind any OpenAI-compatible endpoint."""

import os
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from fineweb_lab.errors import LabError, first_line
from fineweb_lab.io.downloads import without_credentials
from fineweb_lab.store.keys import digest

OPENAI_URL = "https://api.openai.com/v1"
CUT_OFF = "\n[Cut off at label.reply_tokens]"
"""Ends a reply that the model had not finished, and whose last score may not be its answer."""
_SCORE = re.compile(
    r"(?i)score\W{0,8}?(?:(?:is|of)\W{1,4}?)?(-?\d+(?:[.,]\d+)?)(?:\s*(?:/|out of)\s*(\d+))?"
)


@dataclass(frozen=True)
class Labelling:
    """The `label` settings."""

    url: str | None = None
    """As in http://localhost:8000/v1. Null is OPENAI_BASE_URL, or else OpenAI."""
    model: str | None = None
    key_variable: str | None = None
    """The environment variable that holds the key."""
    documents: PositiveInt = 1000
    characters: PositiveInt = 6000
    """Of each document, which the judge is shown."""
    rubric: str | None = None
    """A file with your own prompt, and {text} where the document goes."""
    reply_tokens: PositiveInt = 300
    concurrency: PositiveInt = 8
    per_minute: PositiveFloat | None = None
    retries: NonNegativeInt = 8


class RefusedError(Exception):
    """The endpoint will not judge this one document, as when it is too long or is filtered."""


class Labeller:
    """Safe to call from several threads. The key stays in memory."""

    def __init__(self, settings: Labelling) -> None:
        import openai

        if not settings.model:
            raise LabError("label needs label.model=, and label.url= unless the model is OpenAI's.")
        self.settings, self.rubric = settings, _rubric(settings.rubric)
        own_url = os.environ.get("OPENAI_BASE_URL") or OPENAI_URL
        url = settings.url or own_url
        self.shown = without_credentials(url)
        if not url.startswith(("http://", "https://")) or self.shown != url:
            raise LabError(
                f"label.url={self.shown} must be a plain address, as in http://localhost:8000/v1. "
                "Put a key in the environment, and name it with label.key_variable=."
            )
        # OpenAI's key goes to another server only if the user says so.
        is_own = urlsplit(url).netloc == urlsplit(own_url).netloc
        variable = settings.key_variable or ("OPENAI_API_KEY" if is_own else None)
        self._key = os.environ.get(variable, "").strip() if variable else ""
        if not self._key and (settings.key_variable or url == OPENAI_URL):
            raise LabError(
                "The environment variable that should hold the key is empty. Set it, and give "
                "label.key_variable= its name, not the key itself."
            )
        self._client = openai.OpenAI(
            base_url=url, api_key=self._key or "none", max_retries=settings.retries, timeout=300
        )
        limit = "max_completion_tokens" if url == OPENAI_URL else "max_tokens"
        self._parameters = {"temperature": 0, limit: settings.reply_tokens}
        self._turns, self._next_turn = threading.Lock(), 0.0

    @property
    def key(self) -> str:
        """What, beside the document, determines a reply."""
        return digest(self.shown, self.settings.model, self.rubric, self.settings.reply_tokens)

    def ask(self, text: str) -> str:
        import openai

        try:
            choice = self._complete(self.rubric.replace("{text}", text)).choices[0]
            if choice.finish_reason == "content_filter":
                raise RefusedError("The endpoint's content filter stopped the reply.")
            ending = CUT_OFF if choice.finish_reason == "length" else ""
            return self._scrubbed(choice.message.content or "") + ending
        except openai.APIStatusError as error:
            cause = f"{error.status_code}: {self._scrubbed(str(error.body))[:200]}"
            if error.status_code in (400, 413, 422):
                raise RefusedError(cause) from None
            remedy = {
                401: "Put the right key in the environment, and name it with label.key_variable=.",
                404: "Check label.model=, and that label.url= ends in /v1.",
                429: "Lower label.concurrency=, or set label.per_minute=.",
            }.get(error.status_code, "Run the command again later.")
            raise LabError(f"{self.shown} answered {cause}. {remedy}") from None
        except openai.APIConnectionError:
            raise LabError(f"Cannot reach {self.shown}. Check label.url= and the server.") from None
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            cause = self._scrubbed(first_line(error))
            raise LabError(
                f"{self.shown} gave no chat completion ({cause}). Check label.url=."
            ) from None

    def _complete(self, prompt: str) -> Any:
        """Ask, and again without what the model refuses. What then works is kept for the rest."""
        import openai

        parameters = first = self._parameters
        while True:
            self._wait_for_turn()
            try:
                reply = self._client.chat.completions.create(
                    model=self.settings.model or "",
                    messages=[{"role": "user", "content": prompt}],
                    extra_body=parameters,
                )
            except openai.BadRequestError as error:
                if parameters == (parameters := _accepted(parameters, str(error.body))):
                    raise
            else:
                if parameters != first:
                    self._parameters = parameters
                return reply

    def _wait_for_turn(self) -> None:
        if self.settings.per_minute:
            with self._turns:
                time.sleep(max(self._next_turn - time.monotonic(), 0))
                self._next_turn = time.monotonic() + 60 / self.settings.per_minute

    def _scrubbed(self, text: str) -> str:
        """Some servers quote the key back."""
        return text.replace(self._key, "[key]") if self._key else text


def _accepted(parameters: dict[str, int], complaint: str) -> dict[str, int]:
    """Reasoning models take no temperature, and know the limit only by its newer name."""
    left = dict(parameters)
    if "temperature" in complaint:
        left.pop("temperature", None)
    # A server may also name both when it refuses a document that is too long.
    if re.search("(?i)unsupported.*max_completion_tokens", complaint) and "max_tokens" in left:
        left["max_completion_tokens"] = left.pop("max_tokens")
    return left


def parse_score(reply: str) -> int | None:
    """Return a finished reply's last score, if that is a whole number from 0 to 5."""
    if reply.endswith(CUT_OFF):
        return None
    found = _SCORE.findall(reply) or re.findall(r"\A\W*(\d)()\W*\Z", reply)
    if not found or found[-1][1] not in ("", "5"):
        return None
    score = float(found[-1][0].replace(",", "."))
    return int(score) if score in range(6) else None


def _rubric(path: str | None) -> str:
    file = Path(path).expanduser() if path else Path(__file__).with_name("rubric.txt")
    try:
        rubric = file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise LabError(f"Cannot read the rubric {file} as UTF-8: {first_line(error)}.") from None
    if "{text}" not in rubric:
        raise LabError(f"The rubric {file} must have {{text}} where the document goes.")
    return rubric
