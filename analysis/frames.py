"""An example of the Python functions: which tasks and documents are behind a verdict?

Arguments are the lab's own overrides, such as `source=files source.path=crawl/`.
"""

import sys

import fineweb_lab

RULES = ["line_punct_ratio", "dup_line_char_ratio", "short_line_ratio"]


def main(*overrides: str) -> None:
    result = fineweb_lab.run_experiment("filter_lines_ratio", *overrides, "out=out/frames")
    print(fineweb_lab.load_results("out/frames")[["delta", "low", "high", "verdict"]])

    items = fineweb_lab.load_item_scores("out/frames")
    by_item = items.pivot_table("bits_per_byte", ["task", "subtask", "id"], "variant")
    improved = by_item["all_three"] < by_item[result.baseline]
    print("The share of items that all three rules improve:", improved.groupby("task").mean())

    documents = fineweb_lab.load_signals(RULES, "recipe=fineweb_paper", *overrides)
    print(documents.fillna({"dropped_by": "kept"}).groupby("dropped_by")[RULES].median().round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
