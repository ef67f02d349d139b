import pytest

from tests.support import prose, write_jsonl

SMALL = (
    *("source=files", "source.path=in.jsonl", "recipe=raw", "devices.precision=fp32"),
    *("scale.steps=30", "scale.batch=16", "scale.sequence=32", "scale.optimizer.warmup_steps=4"),
    *("scale.model.width=16", "scale.model.feed_forward=32", "scale.optimizer.learning_rate=5e-3"),
    *("scale.model.vocabulary=512", "scale.tokenizer.cut_to=512"),
    *("eval.tasks=[piqa]", "eval.max_items=12", "seeds=2"),
)
SIGNALS = "screen.signals=[digit_ratio,character_count,table_line_ratio]"
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(autouse=True)
def planted(tmp_path):
    write_planted(tmp_path / "in.jsonl")


def write_planted(path):
    """Short pages of prose. Every fourth is numbers instead, which teach a model nothing."""

    def row(n):
        numbers = " ".join(str((n * 7919 + i * i * 31) % 1000) for i in range(20 + n % 9))
        text = (
            prose(n % 600)[n // 600 * 200 :][: 120 + n % 50]
            if n % 4
            else f"{numbers} {MARKUP * (n % 8 == 0)}"
        )
        kind = ("prose", "more prose")[n % 2] if n % 4 else MARKUP
        return {"id": n, "url": f"https://s{n % 5}.org/{n}", "text": text, "kind": kind, "n": n % 7}

    write_jsonl(path, map(row, range(900)))
