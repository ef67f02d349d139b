"""Build the same documents from one file, and from a file each."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from analysis.measuring import build, real_texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", help="real documents, as for source.path=")
    parser.add_argument("--documents", type=int, default=5000)
    parser.add_argument("--recipes", nargs="+", default=["raw", "fineweb"])
    options = parser.parse_args()
    texts = real_texts(options.texts)[: options.documents]
    lines = [json.dumps({"id": n, "text": text}) + "\n" for n, text in enumerate(texts)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "one.jsonl").write_text("".join(lines))
        (folder / "many").mkdir()
        for number, line in enumerate(lines):
            (folder / "many" / f"{number}.jsonl").write_text(line)
        for recipe in options.recipes:
            costs = []
            for source in ("one.jsonl", "many"):
                given = (f"recipe={recipe}", "executor.workers=1")
                costs.append(build(folder / source, folder / "store", *given))
                shutil.rmtree(folder / "store")
                shutil.rmtree(folder / "store-out")
            one, many = (cost.cpu_seconds for cost in costs)
            print(
                f"recipe={recipe}: {one:.1f} s of CPU from one file, and {many:.1f} s from "
                f"{len(lines):,}: {many / one:.2f} times",
                flush=True,
            )


if __name__ == "__main__":
    main()
