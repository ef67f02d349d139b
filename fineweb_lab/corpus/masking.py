"""Masking of e-mail addresses and public IP addresses, in time linear in the text."""

import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle

from fineweb_lab.corpus.pool import Edit
from fineweb_lab.corpus.recipe import Masking

# FineWeb's placeholders, so that its published text passes through unchanged.
EMAILS = ("email@example.com", "firstname.lastname@example.org")
IPV4S = (
    "22.214.171.124",
    "126.96.36.199",
    "188.8.131.52",
    "184.108.40.206",
    "220.127.116.11",
    "18.104.22.168",
)
IPV6S = ("2001:db8::1",)

# Latin, Greek and Cyrillic letters only: in Chinese or Japanese no space sets an address apart.
_WORD = "A-Za-z0-9\u00c0-\u024f\u0370-\u04ff"
_DOMAIN = re.compile(
    rf"@(?:(?:[{_WORD}][{_WORD}-]{{0,62}}+\.){{1,8}}(xn--[a-z0-9-]{{1,59}}|[^\W\d_]{{2,24}}(?<=[{_WORD}]))"
    r"|\[(?:IPv6:)?[0-9a-fA-F.:]{7,45}\])"
)
_REVERSED_MAILBOX = re.compile(rf"[{_WORD}_.%+'-]{{0,127}}[{_WORD}_]")
# None of these is a top-level domain: logo@2x.png is a file.
_FILE_ENDINGS = {"png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "ico", "css", "js", "json"}

_DOTTED = re.compile(r"\.[0-9]{1,3}\.[0-9]{1,3}\.[0-9]")
_IPV4 = re.compile(
    r"(?<![A-Za-z0-9])(?<![0-9]\.)(?:[0-9]{1,3}\.){3}[0-9]{1,3}(?![A-Za-z0-9]|\.[0-9])"
)
_NUMBERED = re.compile(
    r"(?i)\b(?:versions?|ver|v|release|build|firmware|revision|section|clause|chapter)\W{0,3}$"
)
_COLONS = re.compile(r":[0-9a-fA-F]{0,4}:")
_IPV6 = re.compile(r"(?<![A-Za-z0-9])[23][0-9a-fA-F]{3}(?::[0-9a-fA-F]{0,4}){2,7}(?![A-Za-z0-9])")


@dataclass(frozen=True)
class Mask(Edit):
    settings: Masking

    def apply(self, text: str, row: int = 0) -> str:
        if self.settings.emails and "@" in text:
            text = _mask_emails(text)
        if self.settings.ips and _DOTTED.search(text):
            text = _IPV4.sub(_ip_replacer(IPV4S), text)
        if self.settings.ips and _COLONS.search(text):
            text = _IPV6.sub(_ip_replacer(IPV6S), text)
        return text


def _mask_emails(text: str) -> str:
    """Work outwards from each @, which bounds the search on both sides."""
    parts, done, placeholders = [], 0, cycle(EMAILS)
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        mailbox = _REVERSED_MAILBOX.match(text[max(done, at - 128) : at][::-1])
        if not mailbox or (domain[1] or "").lower() in _FILE_ENDINGS:
            continue
        start = at - mailbox.end()
        if text[start : domain.end()] not in EMAILS:
            parts += [text[done:start], next(placeholders)]
            done = domain.end()
    return "".join([*parts, text[done:]])


def _ip_replacer(placeholders: tuple[str, ...]) -> Callable[[re.Match[str]], str]:
    turns = cycle(placeholders)

    def replace(match: re.Match[str]) -> str:
        found = match[0]
        # A colon after an IPv6 address belongs to the sentence.
        address = found if found.endswith("::") else found.removesuffix(":")
        before = match.string[max(0, match.start() - 16) : match.start()]
        if address in placeholders or not _is_public(address) or _NUMBERED.search(before):
            return found
        return next(turns) + found[len(address) :]

    return replace


def _is_public(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_global
    except ValueError:
        return False
