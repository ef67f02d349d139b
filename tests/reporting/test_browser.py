"""Each page in Chromium, with the network off."""

import csv
import json
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.screening.conftest import SIGNALS, SMALL, write_planted
from tests.support import TINY, program, prose, write_jsonl

pytestmark = pytest.mark.integration

MARKUP = "</script><img src=x onerror=alert(1)>"
NAME = f"=1+{MARKUP}"
SOURCE = ("source=files", "source.path=in.jsonl", "recipe=mine.yaml")
QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program("chromium"), args=QUIET)


@pytest.fixture
def open_page(browser, tmp_path):
    rows = [
        {
            "id": n,
            "url": f"https://site{n % 3}.org/{n}?to=jo@mail.org"
            if n % 5
            else f"javascript:alert({n})//{MARKUP}",
            "text": f"{MARKUP} ann@mail.org 93.184.216.34\n"
            + f"Item {n}\n" * (n % 20)
            + prose(n // 2 * 2 if n > 55 else n)[: 400 + 30 * n],
        }
        for n in range(60)
    ]
    write_jsonl(
        tmp_path / "in.jsonl", [*rows, rows[1] | {"id": "copy", "url": "https://mirror.org/1"}]
    )
    rules = {"gopher_short_doc": {"threshold": 100}, "short_line_ratio": {"threshold": 0.7}}
    (tmp_path / "mine.yaml").write_text(
        json.dumps({"rules": rules, "dedup": {"method": "minhash"}})
    )
    context, faults = browser.new_context(offline=True), []
    page = context.new_page()
    page.on("console", lambda message: faults.append(message.text))
    for event in ("pageerror", "dialog", "requestfailed"):
        page.on(event, lambda fault: faults.append(fault))
    page.on(
        "request", lambda request: request.url.endswith("report.html") or faults.append(request)
    )

    def open_page():
        path = tmp_path / "out" / "report.html"
        assert not any(address in path.read_text() for address in ("@mail.org", "93.184.216.34"))
        page.goto(path.as_uri())
        return page

    yield open_page
    assert not page.locator("img, a[href]").count()
    context.close()
    assert not faults


def saved(page, name):
    with page.expect_download() as download:
        page.locator(f"[data-save='{name}']").click()
    return download.value.path()


def test_the_sliders_counts_equal_builds(command, open_page):
    command("inspect", *SOURCE)
    page = open_page()
    for rule, stops in (("short_line_ratio", (10, 50, 90)), ("gopher_short_doc", (40, 70))):
        page.locator("nav button", has_text=rule).click()
        section, counts = page.locator(f"[data-rule={rule}]"), set()
        for stop in stops:
            section.locator("[type=range]").fill(str(stop))
            threshold = section.locator("[type=number]").input_value()
            built = command(
                "build", *SOURCE, f"recipe.rules.{rule}.threshold={threshold}", "out=built"
            )
            expect(section.locator(".documents")).to_have_text(f"{built.dropped[rule]:,}")
            expect(section.locator(".tokens")).to_have_text(f"{built.tokens_dropped[rule]:,}")
            counts.add(built.dropped[rule])
            expect(section.locator(".dropped .excerpt").first).to_contain_text(MARKUP)
        assert len(counts) == len(stops)


def test_inspect_says_why_a_url_was_dropped(command, open_page):
    command("inspect", *SOURCE)
    page = open_page()
    page.locator("#url").fill("http://site1.org/19?")
    expect(page.locator("#outcomes li").first).to_contain_text("dropped by short_line_ratio")
    page.locator("#url").fill("https://site1.org/19?to=jo@mail.org")
    expect(page.locator("#outcomes li").first).to_contain_text("site1.org/19?to=…")
    page.locator("#url").fill("javascript:alert(0)")
    expect(page.locator("#outcomes li").first).to_contain_text(MARKUP)
    (outcome,) = command(
        "inspect", *SOURCE, "inspect.url=site1.org/19?to=jo@mail.org", "out=why"
    ).url
    assert outcome["reason"] == "short_line_ratio"
    assert outcome["detail"].endswith("and >= 0.7 is dropped")
    pair = [
        command(
            "inspect",
            *SOURCE,
            "recipe.rules.gopher_short_doc.threshold=1",
            f"inspect.url={name}",
            "out=why",
        ).url[0]
        for name in ("1", "copy")
    ]
    kept, lost = sorted(pair, key=lambda outcome: outcome["reason"] != "kept")
    assert (lost["reason"], lost["detail"]) == (
        "duplicate_minhash",
        f"the copy that stays is {kept['url']}",
    )


def test_the_report_and_the_board_save_sort_and_filter(command, open_page, tmp_path):
    variants = {
        name: {"recipe": {"rules": {"short_line_ratio": {"threshold": t}}}}
        for name, t in ((NAME, 0.4), ("mild", 0.6))
    }
    (tmp_path / "mine_too.yaml").write_text(json.dumps({"variants": variants}))
    result = command(*SOURCE, "experiment=mine_too.yaml", *TINY, "seeds=2")
    page = open_page()
    expect(page.locator(".answer")).to_contain_text(NAME)
    expect(page.locator(".excerpt").first).to_contain_text(MARKUP)
    rows = list(csv.DictReader(saved(page, "verdicts.csv").read_text().splitlines()))
    assert (rows[1]["variant"], float(rows[1]["delta"])) == (f"'{NAME}", result.variants[1].delta)
    assert "mild" in "".join(ElementTree.parse(saved(page, "differences.svg")).getroot().itertext())

    command("leaderboard")
    page = open_page()
    names = page.locator("#board-1 tbody tr:visible td:nth-child(3)")
    for order in ([NAME, "mild", "baseline"], ["baseline", "mild", NAME]):
        page.locator("#board-1 th", has_text="tokens").click()
        expect(names).to_have_text(order)
    page.locator("#filter").fill("MILD")
    expect(names).to_have_text(["mild"])


def test_the_page_of_discover(command, open_page, tmp_path):
    write_jsonl(tmp_path / "<b>.jsonl", ({"text": prose(n)} for n in range(100, 140)))
    result = command("discover", "discover.better=<b>.jsonl", "discover.worse=in.jsonl")
    page = open_page()
    expect(page.locator("h1")).to_contain_text("<b>.jsonl")
    expect(page.locator("figure").first).to_contain_text(result.candidates[0].signal)


def test_the_page_of_a_screen_and_its_predictions_on_the_slider(command, open_page, tmp_path):
    write_planted(tmp_path / "in.jsonl")
    rule = "recipe.rules.digit_ratio.threshold=0.74"
    result = command("screen", *SMALL, SIGNALS, rule, "screen.by=[kind]")
    page, best = open_page(), result.rules[0]
    first = page.locator("section").first
    expect(first.locator("pre")).to_have_text(best.recipe_line)
    expect(first.locator("b").first).to_have_text(f"{best.predicted:+.4f}")
    expect(first.locator(".excerpt", has_text=MARKUP).first).to_be_visible()
    expect(page.locator("#groups-1 td.text").last).to_have_text(MARKUP)
    rows = list(csv.DictReader(saved(page, "rules.csv").read_text().splitlines()))
    assert [float(row["predicted"]) for row in rows] == [one.predicted for one in result.rules]
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    command("inspect", *SMALL[:3], rule)
    section = open_page().locator("[data-rule=digit_ratio]")
    expect(section.locator(".predicted")).to_contain_text("+0.0000 (+0.0000 to +0.0000)")

    def at(threshold):
        section.locator("[type=number]").fill(str(threshold))
        section.locator("[type=number]").press("Enter")
        return section.locator(".predicted").text_content()

    assert float(at(best.threshold).split()[4]) == pytest.approx(best.predicted, rel=0.05)
    assert at(0.9).startswith("A looser rule cannot be predicted")
