"""Each patch to Trafilatura beside the original, on pages made of the words of its own rules."""

import random
import re
from itertools import islice

import pytest
import trafilatura
from lxml import etree
from lxml.html import HtmlElement
from trafilatura import external
from trafilatura.utils import load_html, trim

from analysis.extraction_speed import pages, stock_text
from fineweb_lab.corpus.pool import trafilatura_patches as patches
from fineweb_lab.corpus.pool.extraction import trafilatura_text
from tests.support import html, prose, real_data

RULES = list(
    dict.fromkeys(
        rule for *_, rules in patches.RULES for rule in rules if not isinstance(rule, etree.XPath)
    )
)
TAGS = ("div", "p", "span", "section", "article", "main", "ul", "ol", "li", "list", "item", "a")
TAGS += ("details", "aside", "h1", "h2", "table", "td", "blockquote", "nav", "pre")
ODDITIES = (
    "<iframe src='https://youtube.com/a'></iframe>",
    "<script>var a = '<b>'</script>",
    "<title></title>",
    "<xmp><<<<<<<<<<<<<<<<<&&&&&&&&&&</xmp>",
    "<noframes><p>Old browsers</p></noframes>",
    "<textarea></textarea>",
    "<br>\u00a0\u2003",
    "&amp;lt;",
)


def vocabulary(*rules):
    """Return the attributes that rules name, and values that pass or just miss their tests."""
    paths = " ".join(rule.original.path for rule in rules)
    words = set()
    for literal in re.findall(r"'([^']*)'", paths):
        plain = re.sub(r"\\s|\(\?!\w+\)|\(\?:|[?^$()\[\]]", "", literal)
        words.update(plain.split("|"))
    return sorted(set(re.findall(r"@([\w-]+)", paths))), sorted(words)


def random_page(generator, names, words, share):
    def attribute(name):
        word = generator.choice(words)
        forms = (word, word, f"a {word}", f"{word} b", f"{word}ary", word.title(), word.upper())
        value = generator.choice((*forms, word[1:], f"{word}\n", "plain", "", None))
        return name if value is None else f'{name}="{value}"'

    def element(depth):
        tag = generator.choice(TAGS[: generator.choice((2, 4, len(TAGS)))])
        chosen = [n for n in generator.sample(names, len(names)) if generator.random() < share]
        inside = "".join(element(depth - 1) for _ in range(generator.randrange(4) * bool(depth)))
        text = prose(generator.randrange(9))[: generator.choice((0, 0, 9, 60, 400))]
        oddity = generator.choice(ODDITIES) * (generator.random() < 0.03)
        return f"<{tag} {' '.join(map(attribute, chosen))}>{text}{inside}</{tag}>{oddity}"

    return f"<html><body>{''.join(element(3) for _ in range(3))}</body></html>"


def test_the_installed_release_is_one_that_is_patched():
    assert trafilatura.__version__ in patches.CHECKED_RELEASES
    assert len(RULES) >= 12


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_selects_what_its_xpath_does(rule):
    generator, (names, words), selected = random.Random(0), vocabulary(rule), 0
    for _ in range(60):
        tree = load_html(random_page(generator, names, words, 0.5))
        for root in (tree, tree[0][0]):
            assert rule(root) == rule.original(root)
        selected += len(rule(tree))
    assert selected > 10


def test_readability_never_gives_more_than_the_bound():
    generator, (names, words) = random.Random(1), vocabulary(*RULES)
    made = [random_page(generator, names, words, 0.05) for _ in range(150)]
    for page in (*made, *(html(f"{prose(0)[:300]}{oddity}<b>.</b>") for oddity in ODDITIES)):
        tree = load_html(page)
        bound = patches.longest_text(tree)
        assert len(trim(external.try_readability(tree).text_content())) <= bound


def test_made_up_pages_give_the_same_text(monkeypatch):
    def counted(tree, original=external.try_readability):
        calls.append(tree)
        return original(tree)

    generator, (names, words) = random.Random(2), vocabulary(*RULES)
    made = [random_page(generator, names, words, 0.08) for _ in range(250)]
    made.append(html("\n".join([prose(0)[:200].replace("\n", " ")] * 6)))
    expected, calls = list(map(stock_text, made)), []
    monkeypatch.setattr(external, "try_readability", counted)
    assert list(map(trafilatura_text, made)) == expected
    assert len(set(expected)) > 200
    assert 20 < len(calls) < 230  # Both ways are taken.


def test_the_library_is_left_as_it_was():
    trafilatura_text(html(prose(0)))
    assert HtmlElement.text_content.__module__ == "lxml.html"
    assert all(isinstance(rule, etree.XPath) for rule in external.OVERALL_DISCARD_XPATH)


def test_real_pages_give_the_same_text():
    files = sorted(real_data("").glob("warc*/*.warc.gz"))
    assert files
    for page in (page for path in files for page in islice(pages(path), 20)):
        assert trafilatura_text(page) == stock_text(page)
