import csv
import io
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from fineweb_lab.experiment.results import (
    Contaminated,
    ExperimentResult,
    NextStep,
    ScaleVerdicts,
    SweepPoint,
    SweepResult,
    VariantResult,
)
from fineweb_lab.reporting import experiment_tables, wording
from fineweb_lab.reporting.report import Report
from fineweb_lab.reporting.summary import show_experiment
from fineweb_lab.reporting.tables import Table, markdown

HOSTILE = "</script><img src=x onerror=alert(1)>[red]$\\bad$"


def variant(name, **fields):
    contamination = Contaminated([name], [2.0, 2.1])
    return VariantResult(
        name,
        0.9,
        100,
        [2.0, 2.1],
        0.1,
        False,
        [],
        {},
        contamination,
        [(1, 3.0), (2, 2.0)],
        [],
        None,
        **fields,
    )


@pytest.fixture
def result():
    variants = [
        variant("baseline"),
        variant(HOSTILE, delta=-0.1, interval=(-0.2, -0.05), verdict="better"),
    ]
    source = {
        "kind": "commoncrawl",
        "files_read": 9,
        "files_total": 900,
        "share_deduplicated": {"CC-MAIN-2019-18": 0.01},
    }
    sweep = SweepResult(HOSTILE, [SweepPoint(0.5, 0.1, -0.1, (-0.2, -0.05), 2)], 0.5, HOSTILE, 0)
    return ExperimentResult(
        HOSTILE,
        HOSTILE,
        "baseline",
        "bits_per_byte",
        False,
        0.005,
        "cpu",
        1,
        100,
        "cpu",
        [0, 1],
        4,
        0,
        variants,
        source,
        sweep,
        {},
        {},
    )


def test_users_text_stays_text_in_the_report(result, tmp_path):
    Report(result).write(tmp_path)
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert "svg" in tags
    assert not tags & {"img", "a"}
    assert "".join(texts).count(HOSTILE) >= 6


def test_users_text_stays_text_on_the_terminal_and_in_markdown(result, capsys):
    show_experiment(result)
    assert HOSTILE in capsys.readouterr().out
    assert markdown("a_b <i>|[x](y)\n# z") == r"a_b \<i\>\|\[x\](y) \# z"


def test_the_share_that_was_deduplicated_is_said(result):
    assert any("no more than 1% of CC-MAIN-2019-18" in note for note in wording.notes(result))


def test_files_that_were_not_read_are_counted_and_named(result):
    def said(count):
        unread = {"count": count, "names": [f"{n}.pdf" for n in range(min(count, 20))]}
        return list(wording.source_notes(result.source | {"files_not_read": unread}))[:-1]

    assert said(0) == []
    assert said(1) == ["1 file(s) of the source were not read: 0.pdf."]
    assert said(30)[0].endswith("3.pdf, 4.pdf, and 25 more.")


@pytest.mark.parametrize(
    ("interval", "verdict", "searched", "answer"),
    [
        ((-0.02, 0.01), "inconclusive", 0, "Undecided: 1 of 2 thresholds may or may not help."),
        ((-0.001, 0.02), "inconclusive", 0, "No threshold helps by more than 0.005."),
        ((0.01, 0.02), "worse", 0, "No threshold helps."),
        ((0.01, 0.02), "worse", 9, "Undecided: the search's best threshold does not help"),
    ],
)
def test_no_threshold_helps_only_if_the_intervals_show_it(
    result, interval, verdict, searched, answer
):
    harmful = variant("a", interval=(0.1, 0.2), verdict="worse")
    result.variants[1:] = [harmful, variant("b", interval=interval, verdict=verdict)]
    result.sweep = SweepResult("rule", [], None, None, searched, bool(searched))
    assert wording.answer(result).startswith(answer)


def test_variants_with_fewer_seeds_are_shown_and_the_cheapest_next_step_is_named(result):
    open_ = {"verdict": "inconclusive", "interval": (-1, 1)}
    result.variants += [
        variant(name, seeds_to_decide=seeds, **open_)
        for name, seeds in (("a", 78), ("b", 5), ("c", None), ("placebo", 3))
    ]
    result.variants[2] = replace(result.variants[2], scores=[2.0], pairing_gain=3)
    assert result.seeds_to_decide == 5
    result.next_step = NextStep(5, ["b"], 9, 1_200_000, 150)
    assert (
        "The cheapest next step is seeds=auto max_seeds=5: up to 9 more runs, 1.2M tokens and "
        "2 minutes of training. If the estimates hold, it decides b."
    ) in wording.notes(result)
    assert experiment_tables.seeds(result).rows[2] == ("a", "2.0000", "", "3")
    assert [row[-1] for row in experiment_tables.verdicts(result).rows[:3]] == ["2", "2", "1"]
    assert any("different seeds do not compare" in note for note in wording.notes(result))
    assert "1 to 2 seeds" in wording.setting(result)


def test_the_gain_from_pairing_has_two_digits(result):
    result.variants[1:] = [variant(f"{g}", pairing_gain=g) for g in (230.8, 26155.9)]
    assert "Unpaired, the variance would be about 230 to 26,000 times as large." in wording.notes(
        result
    )


def test_a_reversal_across_scales_is_flagged(result):
    verdicts = [{"a": "better", "b": "better"}, {"a": "worse", "b": "inconclusive"}]
    scales = [
        ScaleVerdicts(name, "", [], found, {})
        for name, found in zip(("demo", "cpu"), verdicts, strict=True)
    ]
    rows = experiment_tables.scales(replace(result, across_scales=scales)).rows
    assert rows == [("a", "better", "worse", "REVERSAL"), ("b", "better", "inconclusive", "")]


@pytest.mark.parametrize("text", ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =A1", "\t=A1"])
def test_a_formula_stays_text_in_csv_and_a_number_stays_a_number(text):
    rows = list(csv.reader(io.StringIO(Table([text, "delta"], [[text, "-0.0140"]]).as_csv())))
    assert rows == [[f"'{text}", "delta"], [f"'{text}", "-0.0140"]]


@pytest.mark.parametrize(
    "text",
    [HOSTILE, "[a](javascript:alert(1))", "<javascript:alert(1)>", "a | b", "![x](y)", "`x`"],
)
def test_markup_stays_text_in_a_markdown_table(text):
    tokens = MarkdownIt().enable("table").parse(Table(["name"], [[text]]).as_markdown())
    _, cell = [token.children for token in tokens if token.type == "inline"]
    assert [(part.type, part.content) for part in cell] == [("text", text)]


def test_a_pages_figures_are_also_files(result, tmp_path):
    Report(result).write(tmp_path)
    assert ElementTree.parse(tmp_path / "figures" / "sweep.svg").getroot().tag.endswith("svg")
