import json

import pytest
from filelock import FileLock

from tests.support import TINY, html, lab, prose, response, results, write_warc

FINDINGS = ("name", "scores", "delta", "interval", "verdict", "tokens_kept_fraction", "funnel")


class Study:
    """A small experiment that passes every stage, with a signal of the user's own."""

    def __init__(self, folder):
        self.crawl = folder / "crawl"
        rule = f"{{function:'{folder}/mine.py:commas',drop_if:'>',threshold:0.009}}"
        self.corpus = (
            "source=files",
            f"source.path={self.crawl}",
            "source.extractor=resiliparse",
            "recipe=raw",
            "recipe.dedup={method:exact}",
        )
        self.variant = f"+variants.few_commas.recipe.rules.commas={rule}"
        self.arguments = (
            *self.corpus,
            self.variant,
            *TINY,
            "scale.steps=20",
            "seeds=2",
            "placebo=false",
            "wandb.mode=disabled",
            "devices.kind=cpu",
        )

    def write_files(self):
        for part in range(3):
            numbers = [*range(8 * part, 8 * part + 8), 0]
            write_warc(
                self.crawl / f"{part}.warc.gz",
                [response(f"{part}-{n}", html(prose(n))) for n in numbers],
            )
        (self.crawl.parent / "mine.py").write_text(
            "def commas(text):\n    return text.count(',') / len(text)\n"
        )

    def run(self, folder, *more, env=None):
        done = lab(folder, *self.arguments, *more, env=env)
        assert done.returncode == 0, done.stderr
        return self.findings(folder / "out")

    @staticmethod
    def findings(out):
        return [{key: variant[key] for key in FINDINGS} for variant in results(out)["variants"]]


@pytest.fixture(scope="session")
def study(common_folder):
    saved = common_folder / "study" / "study.json"
    with FileLock(common_folder / "study.lock"):
        study = Study(saved.parent)
        if not saved.exists():
            study.write_files()
            saved.write_text(json.dumps(study.run(saved.parent, "executor.workers=1")))
    study.expected = json.loads(saved.read_text())
    return study
