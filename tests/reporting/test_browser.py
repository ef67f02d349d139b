"""Each page in Chromium, with the network off. The pages are made once, in one store."""

import csv
import json
import re
import shlex
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import fineweb_lab
from fineweb_lab import workspace
from fineweb_lab.corpus.provenance import source_name
from fineweb_lab.corpus.sources.sample import Sample
from fineweb_lab.experiment.results import SweepPoint, SweepResult
from fineweb_lab.reporting import colours
from fineweb_lab.reporting.leaderboard_page import write_leaderboard
from fineweb_lab.reporting.report import Report
from fineweb_lab.store.entries import Store
from tests.screening.conftest import SIGNALS, SMALL, write_planted
from tests.support import TINY, InlineExecutor, program, prose, write_jsonl

pytestmark = pytest.mark.integration

MARKUP = "</script><img src=x onerror=alert(1)>"
NAME = f"=1+{MARKUP}"
SOURCE = ("source=files", "source.path=in.jsonl", "recipe=mine.yaml")
SCREENED = (*SMALL, "source.path=planted.jsonl", "recipe.rules.digit_ratio.threshold=0.74")
SWEPT = "sweep.rule=gopher_too_many_end_ellipsis", "sweep.values=[0.123456,0.123457]"
COMMANDS = {
    "inspect": ("inspect", *SOURCE),
    "report": (*SOURCE, "experiment=lines.yaml", *TINY, "seeds=2"),
    "sweep": ("experiment=sweep", *SWEPT, *SOURCE, *TINY, "seeds=2"),
    "leaderboard": ("leaderboard",),
    "discover": ("discover", "discover.better=<b>.jsonl", "discover.worse=in.jsonl"),
    "screen": ("screen", *SCREENED, SIGNALS, "screen.by=[kind]"),
    "predicted": ("inspect", *SMALL[:3], *SCREENED[-2:]),
}
NEEDS = {"leaderboard": "report", "predicted": "screen"}
RULES = {"gopher_short_doc": 100, "curly_bracket": 0.1, "lorem_ipsum": 1, "short_line_ratio": 0.7}
UNREADABLE = Path(__file__).with_name("unreadable.js").read_text()
QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-quic")


def document(n):
    """Pages differ in length and in short lines. Every seventh has a bracket, far from the top."""
    url = f"https://site{n % 3}.org/{n}?to=jo@mail.org"
    text = f"{MARKUP} ann@mail.org 93.184.216.34\n" + f"Item 🙂 {n}\n" * (n % 20)
    text += prose(n // 2 * 2 if n > 55 else n)[: 400 + 30 * n]
    text += "\nIt sets a {bracket} here." * (n % 7 == 6) + f"\nThe end of {n}."
    return {"id": n, "url": url if n % 5 else f"javascript:alert({n})//{MARKUP}", "text": text}


def write_inputs(folder):
    rows = list(map(document, range(60)))
    copy = rows[1] | {"id": "copy", "url": "https://mirror.org/1"}
    lists = ({"id": f"list {lines}", "text": "One item\n" * lines} for lines in (12, 25))
    write_jsonl(folder / "in.jsonl", [*rows, copy, *lists])
    write_jsonl(folder / "<b>.jsonl", ({"text": prose(n)} for n in range(100, 140)))
    write_planted(folder / "planted.jsonl")
    rules = {name: {"threshold": threshold} for name, threshold in RULES.items()}
    (folder / "mine.yaml").write_text(json.dumps({"rules": rules, "dedup": {"method": "minhash"}}))
    variants = {
        NAME: {"recipe": {"rules": {"short_line_ratio": {"threshold": 0.6}}}},
        "mild": {"recipe": {"rules": {"digit_ratio": {"threshold": 0.03}}}},
    }
    (folder / "lines.yaml").write_text(json.dumps({"variants": variants}))


@pytest.fixture(scope="module")
def run(prepared, tmp_path_factory):
    """Run a command in this process, in the module's folder."""
    folder = tmp_path_factory.mktemp("pages")
    write_inputs(folder)
    executor = InlineExecutor(Store.open(Path(shutil.copytree(prepared.root, folder / "store"))))
    places = ("workdir=store", "wandb.mode=disabled", "devices.kind=cpu", "language_model=packaged")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(workspace, "new_executor", lambda *_: executor)
        yield lambda *arguments: fineweb_lab.run(*places, *arguments)


@pytest.fixture(scope="module")
def made(run):
    """Return the result behind a page, which is in the folder of its name."""

    @cache
    def made(name):
        if name in NEEDS:
            made(NEEDS[name])
        return run(*COMMANDS[name], f"out={name}")

    return made


@pytest.fixture(scope="module")
def context():
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program("chromium"), args=QUIET)
        yield browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def open_page(context, made):
    page, faults = context.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    for event in ("pageerror", "dialog", "requestfailed"):
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda asked: asked.url.endswith("report.html") or faults.append(asked))

    def open_page(name):
        if name in COMMANDS:
            made(name)
        path = Path(name, "report.html").resolve()
        assert not any(address in path.read_text() for address in ("@mail.org", "93.184.216.34"))
        page.goto(path.as_uri())
        return page

    yield open_page
    assert not page.locator("img, a[href]:not([href^='#'])").count()
    page.close()
    assert not faults


def saved(page, name):
    with page.expect_download() as download:
        page.locator(f"[data-save='{name}']").click()
    return download.value


def saved_rows(page, name):
    return list(csv.DictReader(saved(page, name).path().read_text().splitlines()))


def copied(block):
    block.locator("+ button").click()
    expect(block.locator("+ button")).to_have_text("Copied")
    return block.page.evaluate("navigator.clipboard.readText()")


def arguments_of(block):
    python, flag, module, *arguments = shlex.split(copied(block))
    assert (python, flag, module) == ("python", "-m", "fineweb_lab")
    return arguments


def rule_of(page, name):
    page.locator("nav button", has_text=name).click()
    return page.locator(f"[data-rule={name}]")


def type_threshold(section, threshold):
    section.locator("[type=number]").fill(str(threshold))
    section.locator("[type=number]").press("Enter")


def threshold_of(section):
    return float(section.locator("[type=number]").input_value())


def leave_and_return(page):
    page.goto("about:blank")
    page.go_back()


def test_the_report_says_what_each_variant_changes_and_marks_its_step(open_page):
    page = open_page("report")
    expect(page.locator(".answer")).to_contain_text(NAME)
    expect(page.locator(".changes dd")).to_have_text(
        [
            "Drops documents whose short_line_ratio (the share of lines of at most 30 characters) "
            "is at least 0.6, where the baseline's limit is 0.7.",
            "Also drops documents whose digit_ratio (digits' share of the characters) "
            "is above 0.03.",
            re.compile("at random"),
        ]
    )
    expect(page.locator("tr.own td:first-child")).to_have_text(
        ["- short_line_ratio", "- digit_ratio"]
    )
    expect(page.locator("tr.own").first).to_be_visible()
    expect(page.locator(".excerpt mark").first).to_contain_text("Item 🙂")


def test_the_reports_command_gives_the_same_verdicts_in_an_empty_store(
    open_page, made, run, prepared, monkeypatch
):
    arguments, first = arguments_of(open_page("report").locator("#command")), made("report")
    empty = InlineExecutor(Store.open(Path(shutil.copytree(prepared.root, "empty")).resolve()))
    monkeypatch.setattr(workspace, "new_executor", lambda *_: empty)
    again = fineweb_lab.run(*arguments, "workdir=empty", "wandb.mode=disabled", "out=again")
    assert again.runs_cached == 0
    assert [(v.name, v.delta, v.interval, v.verdict) for v in again.variants] == [
        (v.name, v.delta, v.interval, v.verdict) for v in first.variants
    ]


def test_caveats_are_beside_the_headline(open_page, made):
    result = made("report")
    variants = [replace(variant, seeds_overlap=True) for variant in result.variants]
    planted = replace(result, source=result.source | {"kind": "sample"}, variants=variants)
    Report(planted).write(Path("planted"))
    own, published = made("leaderboard").boards[0], made("leaderboard").boards[-1]
    rows = [replace(row, source=source_name(Sample())) for row in own.rows]
    write_leaderboard(Path("planted_board"), [replace(own, rows=rows), published], [])
    for name in ("planted", "planted_board"):
        page = open_page(name)
        page.set_viewport_size({"width": 390, "height": 800})
        caveats = page.locator(":is(h1, .answer) + .caveats")
        for words in ("junk was planted", "this pool", "not a finding about the web"):
            expect(caveats.locator("li", has_text=words)).to_be_in_viewport(ratio=1)
    expect(open_page("leaderboard").locator(".caveats")).not_to_contain_text("planted")


def test_each_task_has_an_interval(open_page, made):
    page, variant = open_page("report"), made("report").variants[1]
    row = saved_rows(page, "tasks.csv")[1]
    cells = page.locator("#tasks tbody tr").nth(1).locator("td:not(.text)").all_text_contents()
    for cell, (task, found) in zip(cells, variant.tasks.items(), strict=True):
        low, high = found.interval
        assert low < found.delta < high
        assert cell.split() == [f"{found.delta:+.4f}", f"±{(high - low) / 2:.4f}"]
        assert (float(row[f"{task} low"]), float(row[f"{task} high"])) == found.interval


@pytest.mark.parametrize("width", [390, 1280])
def test_legends_keep_a_sweeps_thresholds(open_page, made, width):
    page = open_page("sweep")
    page.set_viewport_size({"width": width, "height": 800})
    for figure in ("differences", "losses"):
        texts = page.locator(f"#figure-{figure} svg:visible text").all_text_contents()
        for variant in made("sweep").variants[1:]:
            assert variant.name in "".join("".join(texts).split())


def test_red_and_green_only_mean_worse_and_better(open_page, made):
    result = made("report")
    baseline, variant = result.variants[:2]
    for verdict, absent in (("better", colours.RED), ("worse", colours.GREEN)):
        many = [replace(variant, name=f"v{n}", verdict=verdict) for n in range(6)]
        losses = dict.fromkeys((one.name for one in many), np.array([3.0, 2.0]))
        sweep = SweepResult("rule", [SweepPoint(0.5, 0.1, -0.1, (-0.2, 0), 2)], None, None, 0)
        Report(replace(result, variants=[baseline, *many], sweep=sweep), losses=losses).write(
            Path(verdict)
        )
        page = open_page(verdict)
        for figure in ("differences", "sweep", "cost"):
            assert colours.VERDICTS[verdict] in page.locator(f"#figure-{figure}").inner_html()
        drawn = set(re.findall(r"#[0-9a-f]{6}", page.locator("main").inner_html()))
        assert drawn <= {light for light, _ in colours.THEME.values()} - {absent}
        assert colours.VERDICTS[verdict] not in page.locator("#figure-losses").inner_html()


def test_a_saved_table_is_what_is_shown_in_a_file_named_for_it(open_page, made):
    page, variant = open_page("report"), made("report").variants[1]
    row = saved_rows(page, "verdicts.csv")[1]
    assert (row["variant"], float(row["delta"])) == (f"'{NAME}", variant.delta)
    removes = page.locator("#verdicts tbody tr").nth(1).locator("td").nth(1)
    expect(removes).to_have_text(f"{float(row['removes']):.1%}")
    assert float(row["removes"]) == 1 - variant.tokens_kept_fraction
    page.locator("summary", has_text="mild").first.click()
    download = saved(page, "funnel-mild.csv")
    assert download.suggested_filename == "lines-funnel-mild.csv"
    assert download.path().read_bytes() == Path("report/tables/funnel-mild.csv").read_bytes()
    first, *_, last = saved_rows(page, "funnel-mild.csv")
    for count, share in (("documents", "of all docs"), ("tokens", "of all tokens")):
        assert float(last[share]) == int(last[count]) / int(first[count])
    drawn = ElementTree.parse(saved(page, "differences.svg").path()).getroot()
    assert "mild" in "".join(drawn.itertext())


def test_a_board_is_saved_as_it_is_sorted_and_filtered(open_page, made):
    page = open_page("leaderboard")
    rows = sorted(made("leaderboard").boards[0].rows, key=lambda row: row.tokens_kept)
    names = page.locator("#board-1 tbody tr:visible td:nth-child(3)")
    for order in (rows, sorted(rows, key=lambda row: -row.tokens_kept)):
        page.locator("#board-1 th button", has_text="tokens").press("Enter")
        sizes = [int(row["tokens"]) for row in saved_rows(page, "board-1.csv")]
        assert sizes == [row.tokens_kept for row in order]
    page.locator("#filter").fill("MILD")
    expect(names).to_have_text(["mild"])
    assert [row["corpus"] for row in saved_rows(page, "board-1.csv")] == ["mild"]
    download = saved(page, "board-1.md")
    assert download.suggested_filename == "leaderboard-board-1-mild.md"
    assert len(download.path().read_text().splitlines()) == 3


def test_excerpts_show_what_fired_the_rule_and_the_whole_text_on_request(open_page):
    section = rule_of(open_page("inspect"), "curly_bracket")
    excerpts = section.locator(".dropped .excerpt")
    expect(excerpts.locator("mark")).to_have_text(["It sets a {bracket} here."] * 3)
    expect(excerpts.first).not_to_contain_text("Item 🙂")
    excerpts.first.get_by_role("button", name="Show the whole text").press("Enter")
    whole = excerpts.first.locator("p + p").text_content()
    number = int(re.search(r"The end of (\d+)\.$", whole)[1])
    assert whole.startswith(MARKUP)
    assert whole.split("\n")[1:] == [*filter(None, document(number)["text"].split("\n")[1:])]
    expect(excerpts.first.locator("mark")).to_have_text("It sets a {bracket} here.")


def test_every_notch_shows_its_nearest_documents_with_their_fate(open_page, run):
    section = rule_of(open_page("inspect"), "gopher_short_doc")
    places = ("workdir=store", "language_model=packaged")
    # With the first rule off, this is what each document is dropped by if it passes that rule.
    off = "recipe.rules.gopher_short_doc.threshold=null"
    frame = fineweb_lab.load_signals(["word_count"], *SOURCE, off, *places)
    slider, seen, fates = section.locator("[type=range]"), [], set()
    slider.press("Home")
    while (threshold := threshold_of(section)) not in seen:
        seen.append(threshold)
        below = frame[frame.word_count < threshold].nlargest(1, "word_count", "all")
        above = frame[frame.word_count >= threshold].nsmallest(1, "word_count", "all")
        for side, nearest in (("dropped", below), ("kept", above)):
            values = section.locator(f".{side} .excerpt b").all_text_contents()
            assert [*map(float, values[:1])] == [*nearest.word_count[:1]]
        if len(above) == 1 and (later := above.dropped_by.fillna("").item()) != "duplicate_minhash":
            fate = section.locator(".kept .fate").first.text_content()
            assert fate.startswith(f"then dropped by {later}" if later else "kept")
            fates.add((threshold < RULES["gopher_short_doc"], bool(later)))
        slider.press("ArrowRight")
    assert len(seen) > 20
    assert len(fates) == 4


def test_the_control_moves_along_the_chart(open_page):
    page = open_page("inspect")
    section = rule_of(page, "short_line_ratio")
    slider, box = section.locator("[type=range]"), section.locator("[type=number]")
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        ticks = section.locator("svg:visible text").all()
        for threshold in ("0.2", "0.6"):
            type_threshold(section, threshold)
            label = next(t for t in ticks if t.text_content().rstrip("0") == threshold)
            tick, track = label.bounding_box(), slider.bounding_box()
            thumb = track["x"] + 8 + float(slider.input_value()) * (track["width"] - 16)
            for x in (thumb, section.locator(".shade").bounding_box()["x"]):
                assert x == pytest.approx(tick["x"] + tick["width"] / 2, abs=2)
    slider.click(position={"x": track["width"] / 2, "y": 8})
    assert 0.35 < threshold_of(section) < 0.55
    for control, key in ((slider, "ArrowRight"), (box, "ArrowUp")):
        before = threshold_of(section)
        control.press(key)
        assert 0 < threshold_of(section) - before < 0.1
    slider.press("Home")
    counts = [int(section.locator(".documents").text_content())]
    while counts[-1]:
        slider.press("ArrowRight")
        counts.append(int(section.locator(".documents").text_content()))
        assert counts[-1] < counts[-2]
        if float(slider.input_value()) > 0.95:
            break


def test_a_typed_threshold_stays_or_its_change_is_announced(open_page):
    section = rule_of(open_page("inspect"), "gopher_short_doc")
    type_threshold(section, 150)
    assert threshold_of(section) == 150
    expect(section.locator(".notice")).to_be_empty()
    type_threshold(section, 123456)
    moved = threshold_of(section)
    expect(section.locator(".notice")).to_have_text(
        f"123456 was not counted, so this is for {moved:g}, the nearest that was."
    )
    section.locator(".reset").click()
    assert threshold_of(section) == 100


def test_each_share_names_its_whole(open_page, made):
    page, funnel = open_page("inspect"), made("inspect").funnel
    read, dropped = funnel["documents_in"], funnel["dropped"]
    count = dropped["short_line_ratio"]
    reaching = funnel["documents_out"] + dropped.get("duplicate_minhash", 0) + count
    expect(rule_of(page, "short_line_ratio").locator(".counts li").first).to_have_text(
        f"{count} documents go: {count / reaching:.1%} of the {reaching} that reach this rule, "
        f"and {count / read:.1%} of all {read} read."
    )
    row = page.locator("#funnel tr", has_text="short_line_ratio")
    expect(row.locator("[data-label='of all docs']")).to_have_text(f"{count / read:.1%}")


def test_only_dropped_documents_are_shaded_and_axes_have_labels(open_page):
    page = open_page("inspect")
    section = rule_of(page, "lorem_ipsum")
    expect(section).to_contain_text("It is 0 throughout")
    assert not section.locator(".shade, input").count()
    section = rule_of(page, "curly_bracket")
    labels = section.locator("svg:visible text").all_text_contents()
    assert {"curly_bracket", "Documents (log scale)"} <= set(labels)
    for threshold in (0.1, 1):  # The bars of 0 and of 1 each take half of the chart.
        type_threshold(section, threshold)
        axes, shade = (section.locator(part).bounding_box() for part in (".axes", ".shade"))
        assert shade["width"] == pytest.approx(axes["width"] / 2, abs=1)


@pytest.mark.parametrize(
    ("rule", "threshold"), [("short_line_ratio", 0.31), ("gopher_short_doc", 200)]
)
def test_the_copied_command_builds_what_the_slider_counts(open_page, made, run, rule, threshold):
    section = rule_of(open_page("inspect"), rule)
    type_threshold(section, threshold)
    section.locator("summary").click()
    override, build, _ = section.locator("pre").all()
    assert copied(override) == f"recipe.rules.{rule}.threshold={threshold}"
    built = run(*arguments_of(build))
    assert built.dropped[rule] > made("inspect").funnel["dropped"][rule]
    expect(section.locator(".documents")).to_have_text(f"{built.dropped[rule]:,}")
    expect(section.locator(".tokens")).to_have_text(f"{built.tokens_dropped[rule]:,}")


def test_the_copied_commands_replace_a_share_with_the_threshold(open_page, run):
    key = "recipe.rules.short_line_ratio"
    run("inspect", *SOURCE, f"{key}.threshold=null", f"{key}.removes=0.1", "out=share")
    section = rule_of(open_page("share"), "short_line_ratio")
    type_threshold(section, 0.6)
    section.locator("summary").click()
    _, build, train = section.locator("pre").all()
    dropped = run(*arguments_of(build)).dropped["short_line_ratio"]
    expect(section.locator(".documents")).to_have_text(str(dropped))
    swept = run(*arguments_of(train), *TINY, "seeds=1", "placebo=false")
    assert swept.variants[1].funnel["dropped"]["short_line_ratio"] == dropped


def test_discover_names_its_limits_and_offers_its_rules(open_page, made, run):
    page, best = open_page("discover"), made("discover").candidates[0]
    expect(page.locator("h1")).to_contain_text("<b>.jsonl")
    expect(page.locator(".caveats")).to_contain_text("at most 50% of the worse corpus's tokens")
    expect(page.locator("figure").first).to_contain_text(best.signal)
    Path("found.yaml").write_text(f"rules:\n  {copied(page.locator('figure + .copy pre').first)}")
    built = run("build", *SOURCE[:2], "recipe=found.yaml", "out=found")
    assert 1 - built.tokens_out / built.tokens_in == pytest.approx(best.removes_worse)
    tested = run(*arguments_of(page.locator("#command")), *TINY, "seeds=1", "placebo=false")
    assert tested.variants[1].name == best.signal


def test_after_back_the_boxes_and_the_figures_agree(open_page):
    page = open_page("inspect")
    section = rule_of(page, "short_line_ratio")
    type_threshold(section, 0.3)
    page.locator("#url").fill("site1.org/19?")
    before = section.text_content(), page.locator("#outcomes").text_content()
    leave_and_return(page)
    expect(section).to_be_visible()
    assert (threshold_of(section), page.locator("#url").input_value()) == (0.3, "site1.org/19?")
    assert (section.text_content(), page.locator("#outcomes").text_content()) == before

    open_page("leaderboard").locator("#filter").fill("mild")
    leave_and_return(page)
    expect(page.locator("#filter")).to_have_value("mild")
    expect(page.locator("#board-1 tbody tr:visible")).to_have_count(1)


def test_inspect_says_why_a_url_was_dropped(open_page, run):
    page = open_page("inspect")
    page.locator("#url").fill("http://site1.org/19?")
    expect(page.locator("#outcomes li").first).to_contain_text("dropped by short_line_ratio")
    page.locator("#url").fill("https://site1.org/19?to=jo@mail.org")
    expect(page.locator("#outcomes li").first).to_contain_text("site1.org/19?to=…")
    page.locator("#url").fill("javascript:alert(0)")
    expect(page.locator("#outcomes li").first).to_contain_text(MARKUP)

    def why(name, *overrides):
        return run("inspect", *SOURCE, *overrides, f"inspect.url={name}", "out=why").url

    (outcome,) = why("site1.org/19?to=jo@mail.org")
    assert outcome["reason"] == "short_line_ratio"
    assert outcome["detail"].endswith("and >= 0.7 is dropped")
    pair = [why(name, "recipe.rules.gopher_short_doc.threshold=1")[0] for name in ("1", "copy")]
    kept, lost = sorted(pair, key=lambda outcome: outcome["reason"] != "kept")
    assert (lost["reason"], lost["detail"]) == (
        "duplicate_minhash",
        f"the copy that stays is {kept['url']}",
    )


def test_the_page_of_a_screen_and_its_predictions_on_the_slider(open_page, made):
    page, result = open_page("screen"), made("screen")
    first, best = page.locator("section").first, result.rules[0]
    assert copied(first.locator("pre")) == best.recipe_line
    expect(first.locator("b").first).to_have_text(f"{best.predicted:+.4f}")
    expect(first.locator(".excerpt", has_text=MARKUP).first).to_be_visible()
    expect(page.locator("#groups-kind td.text").last).to_have_text(MARKUP)
    rows = saved_rows(page, "rules.csv")
    assert [float(row["predicted"]) for row in rows] == [one.predicted for one in result.rules]
    assert arguments_of(page.locator("#command"))[0] == "experiment=screen/screened.yaml"

    section = open_page("predicted").locator("[data-rule=digit_ratio]")
    expect(section.locator(".predicted")).to_contain_text("+0.0000 (+0.0000 to +0.0000)")

    def at(threshold):
        type_threshold(section, threshold)
        return section.locator(".predicted").text_content()

    assert float(at(best.threshold).split()[4]) == pytest.approx(best.predicted, rel=0.05)
    assert at(0.9).startswith("A looser rule cannot be predicted")


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "predicted"])
def test_every_page_is_readable_at_each_width_in_light_and_dark(open_page, name):
    page = open_page(name)
    page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
    for theme, paper in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(22, 24, 28)")):
        page.emulate_media(color_scheme=theme)
        expect(page.locator("body")).to_have_css("background-color", paper)
        for width in (390, 900, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            for _ in range(3):  # Tables are fitted in the frame after they are measured.
                page.evaluate("new Promise(requestAnimationFrame)")
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(UNREADABLE) == [], (theme, width)


@pytest.mark.parametrize("name", [name for name in COMMANDS if name != "predicted"])
def test_the_contents_lead_to_every_section_by_keyboard(open_page, name):
    page = open_page(name)
    links, headings = page.locator("#contents a"), page.locator("h2")
    assert links.count() == headings.count() > 1
    links.first.focus()
    for _ in range(links.count() - 1):
        page.keyboard.press("Tab")
    expect(links.last).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    expect(headings.last).to_be_in_viewport()


def test_rules_are_chosen_and_moved_by_keyboard(open_page):
    page = open_page("inspect")
    page.locator("#url").focus()
    for key in ("Tab", "Home", "Tab", "ArrowRight"):
        page.keyboard.press(key)
    section = page.locator("section:visible")
    expect(section).to_have_attribute("data-rule", "gopher_short_doc")
    assert 100 < threshold_of(section) < 150
