"""The classifier, and Hugging Face models as signals."""

import random

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import transformers

from fineweb_lab.corpus.classifiers import encoders, fitting
from fineweb_lab.errors import LabError
from fineweb_lab.io.pretrained import locate_model
from tests.support import prose, tiny_bert, write_jsonl

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def labelled(path, numbers):
    """A document's label is the number of its five sentences that are prose, and not an offer."""
    rows = []
    for n in numbers:
        good = [" ".join(prose(n * 5 + i).split()[:10]) for i in range(n % 6)]
        lines = good + ["Buy cheap shoes and watches with free shipping today!"] * (5 - len(good))
        random.Random(n).shuffle(lines)
        rows.append({"id": n, "text": "\n".join(lines), "score": len(good)})
    return write_jsonl(path, rows)


def test_a_head_learns_and_then_filters_as_fineweb_edu_does(command, tmp_path):
    train, test = (
        labelled(tmp_path / "a.jsonl", range(60)),
        labelled(tmp_path / "b.jsonl", range(58, 88)),
    )
    given = (
        f"classifier.labels={train}",
        f"classifier.test={test}",
        f"classifier.encoder={MINILM}",
    )
    result = command("classifier", *given)
    assert result.spearman > 0.9
    assert result.f1 > 0.85
    assert np.sum(result.confusion, 1).tolist() == [5] * 6
    assert result.seen_in_training == 2 + 5  # Two ids, and the five that hold offers alone.

    rule = ("recipe.rules.edu_score.model=out/scorer", "recipe.rules.edu_score.threshold=3")
    command("build", "source=files", f"source.path={test}", "recipe=raw", *rule, "out=built")
    rows = pq.read_table(sorted(tmp_path.glob("built/data/*/*.parquet"))).to_pylist()
    assert len(rows) == np.sum(np.array(result.confusion)[:, 3:])
    assert all(row["int_score"] == round(min(row["score"], 5)) >= 3 for row in rows)
    assert any(row["score"] != row["int_score"] for row in rows)


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([1, 2] * 10 + [7], "The label 7 of the document '20' .* is out of range"),
        ([1, 2] * 10 + [-1], "out of range"),
        ([2] * 21, "Every label .* is 2"),
        ([1, 2] * 10 + [None], "no value for the document '20'"),
        ([1, 2] * 10 + ["good"], "must hold numbers"),
        ([1, 2], "has 2 labels"),
    ],
)
def test_labels_that_teach_nothing_are_refused_before_any_download(
    command, tmp_path, scores, message
):
    write_jsonl(
        tmp_path / "a.jsonl",
        ({"id": n, "text": f"Text {n}.", "score": s} for n, s in enumerate(scores)),
    )
    with pytest.raises(LabError, match=message):
        command("classifier", "classifier.labels=a.jsonl")


@pytest.mark.parametrize("labels", [1, 3])
def test_scores_in_batches_equal_transformers_own_one_at_a_time(store, tmp_path, labels):
    folder = tiny_bert(tmp_path / "model", labels)
    texts = [prose(0), "Short.", "", prose(1)[:300], "x" * 9000 + " end", " " * 5000 + prose(2)]
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        inputs = (
            tokenizer(text, truncation=True, max_length=64, return_tensors="pt") for text in texts
        )
        logits = torch.cat([model(**one).logits for one in inputs])
    found = encoders.classify(
        locate_model(store, str(folder)), "cpu", texts, None if labels == 1 else 2
    )
    np.testing.assert_allclose(
        found, logits[:, 0] if labels == 1 else logits.softmax(1)[:, 2], atol=1e-4
    )


def test_an_encoder_cut_short_gives_the_same_embedding(store):
    model, texts = locate_model(store, MINILM), [prose(0), "Short."]
    whole = encoders.embed(model, "cpu", texts, 32, [2, 6])
    np.testing.assert_allclose(
        encoders.embed(model, "cpu", texts, 32, [2])[:, 0], whole[:, 0], atol=1e-5
    )


def test_a_bare_encoder_is_no_classifier(command, tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [{"text": "Text."}])
    with pytest.raises(LabError, match="not a sequence classifier"):
        command(
            "build",
            "source=files",
            "source.path=a.jsonl",
            "recipe=fineweb_edu",
            f"recipe.rules.edu_score.model={MINILM}",
        )


def test_f1_and_the_confusion_matrix_equal_scikit_learns():
    from sklearn import metrics

    rng = np.random.default_rng(0)
    labels = rng.integers(0, 6, 200)
    scores = labels + rng.normal(0, 1.2, 200)
    rounded, matrix = scores.clip(0, 5).round(), fitting.confusion(scores, labels, 5)
    np.testing.assert_array_equal(matrix, metrics.confusion_matrix(labels, rounded))
    assert fitting.f1_at(matrix, 3) == pytest.approx(metrics.f1_score(labels >= 3, rounded >= 3))


def test_texts_tokenized_ahead_in_parts_get_the_same_scores(store, tmp_path, monkeypatch):
    model = locate_model(store, str(tiny_bert(tmp_path / "bert")))
    texts = [prose(n)[: 7 * n * n % 500] for n in range(30)]
    expected = encoders.classify(model, "cpu", texts, None)
    monkeypatch.setitem(encoders.TOKENIZED_AT_ONCE, "cpu", 4)
    monkeypatch.setattr(encoders, "available_cores", lambda: 5)
    assert len(set(expected)) > 20
    assert encoders.classify(model, "cpu", texts, None) == pytest.approx(expected, abs=1e-5)
