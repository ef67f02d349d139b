from dataclasses import replace
from html.parser import HTMLParser

import pytest

from fineweb_lab.reporting import terminal, wording
from fineweb_lab.reporting.report import write_report
from fineweb_lab.reporting.results import (
    Contaminated,
    ExperimentResult,
    ScaleVerdicts,
    SweepPoint,
    SweepResult,
    VariantResult,
)
from fineweb_lab.reporting.templating import _markdown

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
    write_report(tmp_path / "report.html", result)
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed((tmp_path / "report.html").read_text())
    assert "svg" in tags
    assert not tags & {"img", "script", "link"}
    assert texts.count(HOSTILE) >= 6


def test_users_text_stays_text_on_the_terminal_and_in_markdown(result, capsys):
    terminal.show_experiment(result)
    assert HOSTILE in capsys.readouterr().out
    assert _markdown("a_b <i>|[x](y)\n# z") == r"a_b \<i\>\|\[x\](y) \# z"


def test_the_share_that_was_deduplicated_is_said(result):
    assert any("no more than 1% of CC-MAIN-2019-18" in note for note in wording.notes(result))


def test_a_reversal_across_scales_is_flagged(result):
    verdicts = [{"a": "better", "b": "better"}, {"a": "worse", "b": "inconclusive"}]
    scales = [
        ScaleVerdicts(name, "", [], found, {})
        for name, found in zip(("demo", "cpu"), verdicts, strict=True)
    ]
    _, rows = wording.scale_table(replace(result, across_scales=scales))
    assert rows == [("a", "better", "worse", "REVERSAL"), ("b", "better", "inconclusive", "")]
