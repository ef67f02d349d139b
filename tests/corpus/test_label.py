"""`label`, against a local endpoint that fails as real ones do."""

import json
import re
import time

import pytest

from fineweb_lab.corpus.labelling.labeller import parse_score
from fineweb_lab.errors import LabError
from tests.servers import serving
from tests.support import write_jsonl

KEY = "sk-very-secret-1234"


@pytest.fixture
def endpoint(command, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-only")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    write_jsonl(
        tmp_path / "in.jsonl",
        ({"id": n, "text": f"Lesson {n} by jo@school.org."} for n in range(40)),
    )

    def judge(prompt, headers):
        number = int(re.search(r"Lesson (\d+)", prompt)[1])
        server.seen.append((number, time.monotonic(), headers["Authorization"], prompt))
        return server.answer(number)

    with serving({}) as server:
        server.judge = judge
        server.seen, server.answer = [], lambda n: (200, f"It is fine.\nScore: {n % 6}", {})
        source = ("source=files", "source.path=in.jsonl", "recipe=raw")
        given = (*source, f"label.url={server.url}/v1", "label.model=judge", "label.documents=12")
        server.label = lambda *more: command("label", *given, *more)
        yield server


def labels(folder):
    rows = map(json.loads, (folder / "out" / "labels.jsonl").read_text().splitlines())
    return {int(row["id"]): row["score"] for row in rows}


def test_a_sample_is_labelled_masked_and_a_larger_one_asks_only_for_the_rest(endpoint, tmp_path):
    assert endpoint.label().labelled == 12
    first = labels(tmp_path)
    assert first == {n: n % 6 for n, *_ in endpoint.seen}
    assert max(first) > 20
    assert not any(
        "jo@school.org" in prompt or "openai" in key for _, _, key, prompt in endpoint.seen
    )
    assert endpoint.label("label.documents=20").requests == 8
    assert first.items() < labels(tmp_path).items()


def test_it_resumes_after_an_outage_and_never_writes_the_key(endpoint, tmp_path, capsys):
    working, keyed = endpoint.answer, ("label.key_variable=MY_KEY", "label.concurrency=1")
    endpoint.answer = lambda n: (
        (200, f"{KEY} Score: 1", {}) if len(endpoint.seen) <= 5 else (401, f"Bad key {KEY}", {})
    )
    with pytest.raises(LabError, match=r"answered 401.*label.key_variable=") as caught:
        endpoint.label(*keyed)
    endpoint.answer = working
    assert endpoint.label(*keyed).requests == 7
    assert {key for _, _, key, _ in endpoint.seen} == {f"Bearer {KEY}"}
    assert KEY not in f"{caught.value}{capsys.readouterr()}"
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


def test_it_waits_as_long_as_it_is_asked_to(endpoint):
    working = endpoint.answer
    endpoint.answer = lambda n: (
        (429, "Slow down", {"Retry-After": "1"}) if len(endpoint.seen) == 1 else working(n)
    )
    assert endpoint.label("label.documents=1").labelled == 1
    assert endpoint.seen[1][1] - endpoint.seen[0][1] >= 1
    endpoint.seen.clear()
    started = time.monotonic()
    endpoint.label("label.documents=5", "label.per_minute=300")
    assert endpoint.seen[3][1] - started >= 0.6


def test_replies_without_a_score_and_refusals_are_counted(endpoint, tmp_path):
    answers = [
        (200, "I cannot say.", {}),
        (400, "Too long", {}),
        (200, "Score: 9", {}),
        (200, "Score: 4", {}),
    ]
    endpoint.answer = lambda n: answers[n % 4]
    result = endpoint.label("label.documents=40")
    assert (result.labelled, result.unparsed, result.refused) == (10, 20, 10)
    assert set(labels(tmp_path).values()) == {4}


def test_a_reply_that_was_cut_off_or_filtered_is_no_label(endpoint, tmp_path):
    endings = {"Maybe the score is 2. But wait": "length", "Score: 1": "content_filter"}
    endpoint.answer = lambda n: (200, [*endings, "Score: 4", "Score: 4"][n % 4], {})
    endpoint.ending = lambda text: endings.get(text, "stop")
    for requests in (40, 10):
        result = endpoint.label("label.documents=40")
        assert (result.labelled, result.unparsed, result.refused) == (20, 10, 10)
        assert result.requests == requests
    assert set(labels(tmp_path).values()) == {4}
    assert "reply_tokens" in (tmp_path / "out" / "unparsed.jsonl").read_text()


def test_a_reasoning_model_is_asked_without_what_it_refuses(endpoint):
    endpoint.unsupported = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
    }
    assert endpoint.label("label.concurrency=1").labelled == 12
    assert len(endpoint.seen) == 12 + 2


def test_a_model_that_never_scores_is_not_paid_for_long(endpoint):
    endpoint.answer = lambda _: (200, "Hello.", {})
    with pytest.raises(LabError, match="None of the first 25 answers"):
        endpoint.label("label.documents=40", "label.concurrency=2")
    assert len(endpoint.seen) <= 26


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Score: 3", 3),
        ("**Score:** 0", 0),
        ("A score of 2 at first, but...\nEducational score: 4/5.", 4),
        ('{"score": 5}', 5),
        ("The score is 1 out of 5", 1),
        ("4", 4),
        ("Score: 3.0", 3),
        *(
            (text, None)
            for text in (
                "Score: 2.5",
                "Score: 4/10",
                "Score: -1",
                "Score: 12",
                "Score: N",
                "I count 3 ideas.",
            )
        ),
    ],
)
def test_a_reply_is_parsed_or_left(reply, score):
    assert parse_score(reply) == score
