"""What is planted in the sample crawl. Each function returns a page's lines."""

from collections.abc import Callable
from random import Random

BLOCKED_SITE = "cheap-viagra"

_QUALITIES = (
    "Cheap Best Premium Luxury Budget Classic Modern Vintage Deluxe Compact Portable Wireless "
    "Custom Genuine Discount Wholesale Waterproof Folding Leather Wooden Black White Silver "
    "Golden"
).split()
_GOODS = (
    "Shoes Watches Handbags Jackets Lamps Chairs Tables Phones Cameras Wallets Blankets Mirrors"
    " Speakers Backpacks Curtains Helmets Printers Sandals Cushions Bracelets Kettles Scooters"
).split()
_OFFERS = (
    "with Free Shipping,with the Lowest Prices,and Save Today,to Buy Online,of the Week,with "
    "Fast Delivery,and More Deals,to Order Now,of the Season,and Gift Cards"
).split(",")
_ACTIONS = ("Buy Shop View Order Rate Compare Browse Find Get See").split()
_BADGES = ("Guaranteed unbeatable satisfaction", "Recommended international bestseller")
_LANGUAGES = (
    "der die das und ist nicht wir haben heute Stadt Kinder Schule immer wieder zwischen werden "
    "schon einem Garten gehen müssen Wetter schön vielleicht Arbeit Abend natürlich deshalb",
    "le la les et est nous avons aujourd'hui ville enfants école toujours entre seront déjà dans "
    "jardin aller peut-être travail soir beaucoup pourquoi maison très avec leurs depuis",
)


def _item(rng: Random) -> str:
    return f"{rng.choice(_QUALITIES)} {rng.choice(_GOODS)}".upper()


def _offer(rng: Random) -> str:
    return f"{rng.choice(_QUALITIES).upper()} {_item(rng)} {rng.choice(_OFFERS).lower()}"


def keywords(rng: Random) -> list[str]:
    """Long lines that end in no punctuation."""
    return [f"{_offer(rng)} for {_item(rng)}" for _ in range(rng.randint(40, 56))]


def short_lines(rng: Random) -> list[str]:
    """Punctuated lines of at most 30 characters, none twice."""
    joins = ("the", "all of the", "and try", "your", "with our")
    lines = (f"{rng.choice(_ACTIONS)} {rng.choice(joins)} {_item(rng)}." for _ in range(170))
    return list(dict.fromkeys(line for line in lines if len(line) <= 30))


def repeated_lines(rng: Random) -> list[str]:
    """Offers between badges, which have too few words for the n-gram rules to notice."""
    lines = []
    for number in range(rng.randint(44, 56)):
        lines.append(f"{_offer(rng)} for {_item(rng)}{rng.choice('.!')}")
        if number % 3 == 0:
            lines.append(_BADGES[number % 2])
    return lines


def _other_language(rng: Random, _: list[str]) -> list[str]:
    words = rng.choice(_LANGUAGES).split()
    return [" ".join(rng.choices(words, k=30)).capitalize() + "." for _ in range(8)]


def _figures(rng: Random, prose: list[str]) -> list[str]:
    numbers = (" ".join(str(rng.randrange(1000, 9999)) for _ in range(40)) for _ in prose)
    return [f"{line} {row}." for line, row in zip(prose, numbers, strict=True)] + [
        " ".join(str(rng.randrange(1000, 9999)) for _ in range(len(" ".join(prose)) // 24))
    ]


def _addresses(rng: Random, prose: list[str]) -> list[str]:
    mail, host = f"clerk{rng.randrange(999)}@archive.example", f"93.184.216.{rng.randrange(1, 255)}"
    return [*prose, f"Write to {mail} if the server at {host} does not answer."]


def _notices(_: Random, prose: list[str]) -> list[str]:
    notices = ["Please enable JavaScript to see the comments.", "This site uses cookies for you."]
    return [*prose[:2], *notices, *prose[2:]]


def _words(prose: list[str]) -> list[str]:
    return [word for word in " ".join(prose).split() if word.isalpha()]


JUNK: dict[str, Callable[[Random], list[str]]] = {
    "keywords": keywords,
    "short-lines": short_lines,
    "repeated-lines": repeated_lines,
}
FAULTS: dict[str, Callable[[Random, list[str]], list[str]]] = {
    "not-found": lambda _, prose: prose,
    "download": lambda _, prose: prose,
    "blank": lambda _, prose: [],
    "blocked": lambda _, prose: prose,
    "other-language": _other_language,
    "stuffed": lambda _, prose: [*prose, "cheap tickets " * (len(" ".join(prose)) // 25)],
    "stub": lambda _, prose: [" ".join(_words(prose)[:45]) + "."],
    "teasers": lambda _, prose: [line.rstrip(".") + "..." for line in prose],
    "figures": _figures,
    "placeholder": lambda _, prose: [*prose, "Lorem ipsum goes here until the text is ready."],
    "code": lambda _, prose: [*prose, "The page failed at function start() { and stopped."],
    "run-on": lambda _, prose: [" ".join(_words(prose)) + "."],
    "addresses": _addresses,
    "notices": _notices,
}
