"""Trafilatura in little more than half the time, with the same text.

Its rules stay its own: they are read from the library, and only their evaluation changes. Tests
compare each patch with the original, so a release that they have not been run on is left alone.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import trafilatura
from lxml import etree
from lxml.html import HtmlElement
from trafilatura import core, external, main_extractor, xpaths
from trafilatura.settings import Extractor

CHECKED_RELEASES = ("2.4.0",)

_SELECTION = re.compile(
    r"(?P<only_first>\()?\.//\*(?:\[(?P<tags>self::\w+(?: or self::\w+)*)\])?"
    r"\[(?P<tests>(?:'[^']*'|[^'\]])*)\](?P<more>(?:\[.*?\])?)(?(only_first)\)\[1\])"
)
_VISIBLE_TEXT = etree.XPath(
    "descendant::text()[not(parent::script or parent::style)]", smart_strings=False
)
_NAMES = r"@(?P<name>[\w-]+)(?:\|@(?P<rival>[\w-]+))?"
_TEST = re.compile(
    # A test that is not true of an empty value gains nothing by a guard such as `@id and`.
    r"(?P<guard>\((?:@[\w-]+|\(@[\w-]+ or @[\w-]+\)) and )?"
    r"(?:(?P<function>contains|starts-with|re:test)\((?P<translates>translate\()?)?"
    + _NAMES
    + r"(?(translates), ?'(?P<old>\w+)', ?'(?P<new>\w+)'\))"
    r"(?(function), ?'(?P<argument>[^']+)'(?P<any_case>, 'i')?\)|(?:='(?P<value>[^']*)')?)"
    r"(?(guard)\))(?: or |$)"
)


class AttributeRule:
    """An XPath of the form `.//*[tags][tests on attributes, joined by or]`.

    libxml2 tries every tag's name and every test on every element, and calls back into Python for
    each regular expression. Here an element costs a look-up for each attribute that it has.
    """

    def __init__(self, original: etree.XPath) -> None:
        """Raise ValueError for an expression of another form."""
        self.original = original
        path = re.sub(r"(?<=\[)\s+|\s+(?=\])", "", re.sub(r"\s*\n\s*", " ", original.path.strip()))
        if not (found := _SELECTION.fullmatch(path)):
            raise ValueError(path)
        self._tags = re.findall(r"::(\w+)", found["tags"] or "") or ["*"]
        self._only_first, self._one_a_parent = bool(found["only_first"]), found["more"] == "[1]"
        more = "" if self._one_a_parent else found["more"]
        namespaces = {"re": xpaths.REGEXP_NS}
        self._confirm = more and etree.XPath(f"self::*{more}", namespaces=namespaces)
        patterns: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
        for name, rival, pattern in _tests(found["tests"]):
            patterns[name][rival].append(pattern)
        self._judges = {name: _judge(by_rival) for name, by_rival in patterns.items()}

    def __call__(self, tree: HtmlElement) -> list[HtmlElement]:
        judges, found = self._judges, []
        for element in tree.iterdescendants(self._tags):
            for name, value in element.items():
                if (
                    name in judges
                    and (rivals := judges[name](value))
                    and (None in rivals or _comes_first(element.keys(), name, rivals))
                ):
                    found.append(element)
                    break
        if self._confirm:
            found = [element for element in found if self._confirm(element)]
        if self._one_a_parent:
            firsts: dict[HtmlElement, HtmlElement] = {}
            for element in found:
                firsts.setdefault(element.getparent(), element)
            found = list(firsts.values())
        return found[:1] if self._only_first else found


def _tests(predicate: str) -> Iterator[tuple[str, str | None, str]]:
    """Yield each attribute, the one that is tested instead if it comes first, and a pattern."""
    position = 0
    while position < len(predicate):
        if not (test := _TEST.match(predicate, position)):
            raise ValueError(predicate[position:])
        position, pattern = test.end(), _pattern(test)
        yield test["name"], test["rival"], pattern
        if test["rival"]:
            yield test["rival"], test["name"], pattern


def _pattern(test: re.Match[str]) -> str:
    if not test["function"]:
        return "" if test["value"] is None else rf"\A{re.escape(test['value'])}\Z"
    if test["function"] == "re:test":
        return f"(?i:{test['argument']})" if test["any_case"] else test["argument"]
    sources = dict(zip(test["new"] or "", test["old"] or "", strict=True))
    letters = (f"[{c}{sources[c]}]" if c in sources else re.escape(c) for c in test["argument"])
    return r"\A" * (test["function"] == "starts-with") + "".join(letters)


def _judge(patterns: dict[str | None, list[str]]) -> Callable[[str], list[str | None]]:
    """Return a function that gives the rivals of the tests that a value passes."""
    searches = [(rival, re.compile("|".join(own)).search) for rival, own in patterns.items()]
    return lru_cache(1024)(lambda value: [rival for rival, search in searches if search(value)])


def _comes_first(names: list[str], name: str, rivals: list[Any]) -> bool:
    """XPath takes the first of `@id|@class` in the page's own order."""
    return any(rival not in names[: names.index(name)] for rival in rivals)


@cache
def _quicker(expression: etree.XPath) -> Callable[[HtmlElement], list[HtmlElement]]:
    try:
        return AttributeRule(expression)
    except ValueError:
        return expression


def _text_content(element: HtmlElement) -> str:
    """lxml's own sets up an XPath evaluation, some 200 times a page."""
    return etree.tostring(element, method="text", encoding=str, with_tail=False)


def _compare_extraction(tree: HtmlElement, body: Any, text: str, options: Any) -> tuple[Any, str]:
    """Trafilatura runs Readability on every page, even where it could not prefer the result."""

    def could_win(page: HtmlElement) -> bool:
        # Longer is never less preferred, but for a tie.
        longest = max(longest_text(page), len(text) + 1)
        return external._prefer_readability(body, page, "", len(text), longest, options)

    def try_readability(pruned: HtmlElement, original: Any = external.try_readability) -> Any:
        return original(pruned) if could_win(pruned) else HtmlElement()

    is_enough = len(text) >= options.min_extracted_size
    if is_enough and not could_win(tree) and not body.xpath(external.SANITIZED_XPATH):
        return body, text
    with _replaced((external, "try_readability", try_readability)):
        return external.compare_extraction(tree, body, text, options)


def longest_text(page: HtmlElement) -> int:
    """Return a bound on the length of Readability's text, which is a part of the page's."""
    frames = 0
    for element in page.iter("iframe", "title", "noembed", "noframes", "plaintext", "xmp"):
        if element.tag == "iframe":
            frames += 1
        elif element.tag != "title" or not element.text:
            return sys.maxsize  # It is written as XML and read as HTML, which makes text of markup.
    return len(" ".join("".join(_VISIBLE_TEXT(page)).split())) + frames * len("VIDEO")


RULES = [
    (module, name, [_quicker(expression) for expression in getattr(xpaths, name)])
    for module in (core, external, main_extractor)
    for name, rules in vars(module).items()
    if isinstance(rules, list) and rules is getattr(xpaths, name, None)
]
_PATCHES = (
    *RULES,
    (HtmlElement, "text_content", _text_content),
    (core, "compare_extraction", _compare_extraction),
)


@contextmanager
def _replaced(*patches: tuple[object, str, object]) -> Iterator[None]:
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in patches]
    try:
        for patch in patches:
            setattr(*patch)
        yield
    finally:
        for original in originals:
            setattr(*original)


def extract(html: str, options: Extractor) -> str | None:
    with _replaced(*_PATCHES if trafilatura.__version__ in CHECKED_RELEASES else ()):
        return trafilatura.extract(html, options=options)
