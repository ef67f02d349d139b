"""Give the same extracted text to `recipe=fineweb2` and to stock's blocks. Compare, and time both.

Times are CPU seconds in this process, after each side has loaded its libraries and lists on one
made-up page. Both use the packaged language model.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from datatrove.data import Document
from datatrove.pipeline import dedup, filters, formatters, readers, writers
from datatrove.utils.logging import logger
from datatrove.utils.text import split_into_words

from analysis import stock
from analysis.parity import our_clusters
from fineweb_lab.cli import compose
from fineweb_lab.corpus.corpus import Corpus
from fineweb_lab.corpus.export.writing import export
from fineweb_lab.corpus.gather import gather
from fineweb_lab.corpus.pool.columns import ShardReader
from fineweb_lab.corpus.signals.language import label_of, language_model
from fineweb_lab.corpus.signals.splitters import languages_of
from fineweb_lab.corpus.signals.words import words
from fineweb_lab.corpus.steps.deduplicate import Deduplicated
from fineweb_lab.corpus.steps.masking import Mask
from fineweb_lab.execution.executor import Executor
from fineweb_lab.execution.stage import Stage
from fineweb_lab.store.entries import Store

DUPLICATE = "duplicate_minhash"


def judged(text: str) -> tuple[str, float]:
    labels, scores = stock.language_model().predict(text.replace("\n", " "))
    return labels[0].removeprefix("__label__"), scores[0]


class Here(Executor):
    def run_all(self, stages: list[Stage]) -> set[str]:
        return {task.name for stage in stages for task in stage.tasks if task.ensure()}


class Stock:
    """The blocks of FineWeb-2's pipeline, with its arguments."""

    def __init__(self, file: Path, code: str, floor: float | None = None) -> None:
        given, self.language, self.code = yaml.safe_load(file.read_bytes()), file.stem, code
        self.floor = given["language_score"] if floor is None else floor
        self.urls = stock.url_filter()

        def taking(keys: str, **more: Any) -> dict[str, Any]:
            return {key: given[key] for key in keys.split()} | more | {"language": file.stem}

        off = dict.fromkeys(("dup_para_frac", "dup_line_char_frac", "dup_para_char_frac"), 0)
        lines = {"short_line_thr": 999, "char_duplicates_ratio": 0.1}
        quality = "max_avg_word_length min_avg_word_length max_non_alpha_words_ratio"
        self.rules = [
            filters.GopherRepetitionFilter(
                **taking("dup_line_frac top_n_grams dup_n_grams", **off)
            ),
            filters.FineWebQualityFilter(**taking("line_punct_thr new_line_ratio", **lines)),
            filters.GopherQualityFilter(**taking(quality, stop_words=given["stopwords"])),
        ]
        self.ftfy, self.pii = formatters.FTFYFormatter(), formatters.PIIFormatter()
        self.tables = formatters.SymbolLinesFormatter(["|"], "\n")

    def admits(self, document: Document) -> str | None:
        if (outcome := self.urls.filter(document)) is not True:
            return outcome[1]
        code, score = judged(document.text)
        return None if code == self.code and score >= self.floor else "language"

    def rule(self, document: Document) -> str | None:
        outcomes = (block.filter(document) for block in self.rules)
        reason = next((outcome[1] for outcome in outcomes if outcome is not True), None)
        return "dup_line_char_ratio" if reason == "char_dup_ratio" else reason

    def run(self, path: Path, folder: Path) -> set[frozenset[str]]:
        """Write the corpus, and return its clusters."""
        every = readers.JsonlReader(str(path.parent), glob_pattern=path.name).run()
        admitted = [document for document in every if not self.admits(document)]
        signed, pairs, found = (str(folder / name) for name in ("signed", "pairs", "found"))
        dedup.MinhashDedupSignature(signed, language=self.language).run(iter(admitted))
        for band in range(stock.BANDS):
            dedup.MinhashDedupBuckets(signed, pairs).run(None, band, stock.BANDS)
        dedup.MinhashDedupCluster(pairs, found, save_cluster_id=True, save_cluster_size=True).run()
        left = dedup.MinhashDedupFilter(found).run(iter(admitted))
        kept = (document for document in left if not self.rule(document))
        for block in (self.ftfy, self.pii, self.tables, writers.ParquetWriter(str(folder / "out"))):
            kept = block.run(kept)
        list(kept)
        members: dict[int, set[str]] = {}
        for file in folder.glob("found/*.clusters"):
            for place, cluster in np.fromfile(file, "<u4").reshape(-1, 2):
                members.setdefault(cluster, set()).add(admitted[place].id)
        return set(map(frozenset, members.values()))


def ours(executor: Executor, path: Path, *overrides: str) -> Corpus:
    source = ("source=files", f"source.path={path}", "language_model=packaged")
    return gather(executor, [compose(*source, *overrides).corpus()])[0]


def compare(corpus: Corpus, theirs: Stock) -> Counter[str]:
    """Which copy of a cluster stays is arbitrary, so ours is taken, and clusters are compared."""
    tally, names = Counter[str](), [None, *corpus.reason_names]
    splitter = words(languages_of(corpus.recipe.language))
    for selection in corpus.selections:
        reader, rows = ShardReader(selection.shard), selection.shard.read("id", "url", "text")
        view = tuple(edit for edit in corpus.final_view(selection) if not isinstance(edit, Mask))
        for number, (row, code) in enumerate(zip(rows.to_pylist(), selection.reasons, strict=True)):
            document = Document(row["text"], row["id"], metadata={"url": row["url"]})
            if not (reason := theirs.admits(document)):
                reason = DUPLICATE if names[code] == DUPLICATE else theirs.rule(document)
                lengths = list(map(len, split_into_words(document.text, theirs.language)))
                tally["in the language"] += 1
                tally["same words"] += lengths == splitter.tokens(row["text"])["length"].tolist()
            tally["documents"] += 1
            tally["same reason"] += names[code] == reason
            if names[code] != reason:
                print(f"ours {names[code]}, stock {reason}: {row['url']}")
            if not reason:
                text = theirs.tables.format(theirs.ftfy.format(document.text))
                tally["kept"] += 1
                tally["same text"] += reader.texts(view, np.array([number]))[0] == text
    return tally


def study(executor: Executor, file: Path, code: str, folder: Path, floor: float | None) -> None:
    recipe = ["recipe=fineweb2", f"recipe.language.config={file}"]
    recipe += [] if floor is None else [f"recipe.rules.language.threshold={floor}"]
    text = folder / "text.jsonl"
    stop_words, warm = yaml.safe_load(file.read_bytes())["stopwords"], folder / "warm.jsonl"
    page = {"text": " ".join(stop_words) + ".", "url": "https://example.org/"}
    warm.write_text("".join(json.dumps(page | {"id": n}) + "\n" for n in "ab"))
    lenient = ["recipe.rules.language.threshold=0", "recipe.rules.top_2_gram.threshold=9"]
    ours(executor, warm, *recipe[:2], *lenient)
    theirs = Stock(file, code, floor)
    theirs.admits(Document(page["text"], "", metadata=page))
    theirs.rule(Document(page["text"], ""))
    theirs.ftfy.format(page["text"])
    source = ("source=files", f"source.path={text}", "language_model=packaged")
    spec = compose(*source, *recipe).corpus()
    (folder / "ours" / "new").mkdir(parents=True)
    started = time.process_time()
    (corpus,) = gather(executor, [spec])
    export(executor, [corpus], folder / "ours" / "new", (), False)
    middle = time.process_time()
    expected = theirs.run(text, folder / "stock")
    took, stock_took = middle - started, time.process_time() - middle
    step = corpus.selections[0]
    while not isinstance(step, Deduplicated):
        step = step.previous
    found = our_clusters(step)
    print(file.stem, dict(compare(corpus, theirs)))
    print(f"  clusters: {len(found)} ours, {len(expected)} stock's, {len(found & expected)} equal")
    print(f"  {took:.2f} s, stock {stock_took:.2f} s: {stock_took / took:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("files", type=Path, nargs="+", help="FineWeb-2's language files")
    parser.add_argument("--workdir", default="workdir", help="keeps the extracted text")
    parser.add_argument("--language-score", type=float, help="in place of the files' own")
    parser.add_argument("--its-pages", action="store_true", help="leave other languages out")
    parser.add_argument("--near-copies", action="store_true", help="add each page, cut short")
    options = parser.parse_args()
    logger.disable("datatrove")
    with Executor(Store.open(options.workdir), 1) as executor:
        shards = ours(executor, options.source, "recipe=raw").reading.shards
        rows = [row for shard in shards for row in shard.read("id", "url", "text").to_pylist()]
    for number, row in enumerate(list(rows) if options.near_copies else ()):
        rows.append(row | {"id": f"{number}", "text": row["text"][: len(row["text"]) * 4 // 5]})
    with tempfile.TemporaryDirectory() as scratch:
        executor = Here(Store.open(Path(scratch, "store")), 1)
        for file in options.files:
            (folder := Path(scratch, file.stem)).mkdir()
            code = label_of(language_model(executor.store, "packaged"), file.stem)
            own = (row for row in rows if not options.its_pages or judged(row["text"])[0] == code)
            (folder / "text.jsonl").write_text("".join(json.dumps(row) + "\n" for row in own))
            study(executor, file, code, folder, options.language_score)
            shutil.rmtree(executor.store.root / "columns")  # Or the next would share them.


if __name__ == "__main__":
    main()
