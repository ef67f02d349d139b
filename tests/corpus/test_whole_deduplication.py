"""`source.deduplicate=all`: a sample loses what it would lose in the whole source."""

import pytest

from fineweb_lab.cli import compose
from fineweb_lab.corpus import gather
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.pool.skimming import PassingText
from fineweb_lab.corpus.provenance import describe_source
from fineweb_lab.errors import LabError
from tests.support import InlineExecutor, prose, reasons, select_files, write_jsonl

WHOLE = ("source.deduplicate=all", "source.tokens=1500")


@pytest.fixture
def pool(tmp_path, monkeypatch):
    monkeypatch.setattr(gather, "WAVE", 4)
    for file in range(16):
        numbers = [(file * 7 + n * 11) % 60 for n in range(10)]
        rows = (
            {"id": f"{file} {n}", "dump": f"D{n % 2}", "text": prose(n)[: 300 + 5 * n]}
            for n in numbers
        )
        write_jsonl(tmp_path / "in" / f"{file}.jsonl", rows)
    return tmp_path / "in"


def outcomes(corpus):
    texts = {}
    for s in corpus.selections:
        names = s.shard.read("id")[0].take(s.kept).to_pylist()
        texts |= zip(names, ShardReader(s.shard).texts(s.view, s.kept), strict=True)
    return {name: (reason, texts.get(name)) for name, reason in reasons(corpus).items()}


def stored(executor, kind):
    return len(executor.store.names(kind))


@pytest.mark.parametrize(
    "recipe",
    [
        ["recipe.dedup={method:minhash}"],
        ["recipe.dedup={method:line,scope:global,then:{method:exact}}"],
        ["recipe.dedup={method:exact}", "recipe.rules.gopher_short_doc.removes=0.3"],
    ],
)
def test_each_sampled_document_has_its_fate_in_the_whole(executor, pool, recipe):
    sample = select_files(executor, pool, *recipe, *WHOLE)
    kept = len(sample.reading.files)
    assert (sample.funnel.tokens_out >= 1500, kept < 12) == (True, True)
    assert (stored(executor, "documents"), stored(executor, "passing")) == (kept, 0)
    assert sample.funnel.documents_in == 10 * kept
    source = describe_source(executor.store, sample)
    assert (source["share_deduplicated"], source["share_read"]) == (
        {"source": 1},
        {"source": kept / 16},
    )
    found = outcomes(sample)
    assert found.items() < outcomes(select_files(executor, pool, *recipe)).items()
    assert not outcomes(select_files(executor, pool, *recipe, WHOLE[1])).items() <= found.items()


def test_only_a_wave_of_text_is_held_and_a_stricter_rule_reads_none_again(executor, pool):
    class Watching(InlineExecutor):
        most = 0

        def run_all(self, stages):
            self.most = max(self.most, stored(self, "passing"))
            return super().run_all(stages)

    def select(words):
        rule = f"recipe.rules.gopher_short_doc.threshold={words}"
        given = ("recipe.dedup={method:exact}", rule, WHOLE[0], "source.tokens=100")
        return select_files(watching := Watching(executor.store), pool, *given), watching.most

    assert select(55)[1] == 4
    assert select(58)[1] == 0
    looser, most = select(1)
    assert (0 < most <= 4, stored(executor, PassingText.kind)) == (True, 0)
    whole = select_files(executor, pool, "recipe.dedup={method:exact}")
    assert reasons(looser).items() < reasons(whole).items()


def test_a_recipe_without_deduplication_has_the_same_sample(executor, pool):
    source = ("source=files", f"source.path={pool}", "recipe=raw", *WHOLE)
    specs = [compose(*source, *more).corpus() for more in ([], ["recipe.dedup={method:exact}"])]
    plain, deduplicated = gather.gather(executor, specs)
    assert reasons(plain).keys() == reasons(deduplicated).keys()
    with pytest.raises(LabError, match="no effect, since no recipe deduplicates"):
        gather.gather(executor, specs[:1])
