"""Time and memory of `build` on one JSONL file, and on one ten times as large.

The large file repeats the documents with their words' letters rotated at random, one word in ten,
so that it has new words and no more duplicates than the small one.
"""

import argparse
import json
import random
import resource
import tempfile
from pathlib import Path

from analysis.measuring import build
from fineweb_lab.files import compression_of, json_lines, open_stream


def write_copies(source: Path, target: Path, copies: int) -> int:
    rng, written = random.Random(0), 0
    with open_stream(source, compression_of(source.name), str(source)) as (stream, _):
        texts = [row["text"] for _, row in json_lines(stream, str(source))]
    with target.open("w") as file:
        for _ in range(copies):
            for text in texts:
                words = text.split(" ")
                for i in rng.sample(range(len(words)), len(words) // 10):
                    turn = rng.randrange(len(words[i]) + 1)
                    words[i] = words[i][turn:] + words[i][:turn] if words[i].isalpha() else words[i]
                written += file.write(json.dumps({"text": " ".join(words)}) + "\n")
    return written


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a JSONL file")
    source = parser.parse_args().source
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            size = write_copies(source, Path(folder, "in.jsonl"), copies)
            before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
            cost = build(Path(folder, "in.jsonl"), Path(folder, "store"))
            cores = (resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before) / cost.seconds
        print(
            f"{size / 1e6:,.0f} MB: {cost.seconds:.1f} s, {cores:.2f} cores busy, "
            f"largest process {cost.peak_bytes / 1e6:,.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
