"""Do a screen's rules beat FineWeb's three line rules, if they remove as many tokens?

Both are added to FineWeb's recipe without those three. The screen sees four benchmarks on seeds 0
to 2. The verdict is from scratch, on three other benchmarks and eight other seeds.
"""

import argparse
import json
from pathlib import Path

import fineweb_lab

SEEN = "eval.tasks=[arc,hellaswag,piqa,winogrande]"
UNSEEN = ("eval.tasks=[commonsense_qa,openbookqa,siqa]", "eval.max_items=1000")
LINE_RULES = ("line_punct_ratio", "short_line_ratio", "dup_line_char_ratio")
SCREEN_SEEDS, SEEDS = 3, 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("text")
    options, overrides = parser.parse_known_args()
    corpus = ["source=files", f"source.path={options.text}", "source.tokens=all", "recipe=fineweb"]
    corpus += [f"workdir={options.store}", "wandb.mode=disabled", *overrides]
    off = [f"recipe.rules.{rule}.threshold=null" for rule in LINE_RULES]
    whole, theirs = (
        fineweb_lab.run("build", *corpus, *changes, f"out={options.store}-built").tokens_out
        for changes in (off, [])
    )
    share = round(1 - theirs / whole, 3)
    limits = (f"screen.together={share}", f"screen.most_removed={share}", f"seeds={SCREEN_SEEDS}")
    screen = fineweb_lab.run(
        "screen", *corpus, *off, "scale=cpu", SEEN, *limits, f"out={options.store}-screen"
    )
    rules = {rule: {"threshold": None} for rule in LINE_RULES} | screen.variants[-1].rules
    experiment = Path(f"{options.store}-screened.yaml")
    variants = {"screened": {"recipe": {"rules": rules}}}
    experiment.write_text(json.dumps({"baseline_name": "fineweb", "variants": variants}))
    fresh = ("branch=0", f"first_seed={SCREEN_SEEDS + 1}", f"seeds={SEEDS}", "placebo=false")
    given = (f"experiment={experiment}", *corpus, "scale=cpu", *UNSEEN, *fresh)
    ours = fineweb_lab.run(*given, f"out={options.store}-out").variants[1]
    print(f"FineWeb's rules remove {share:.1%}, and {json.dumps(screen.variants[-1].rules)}")
    print(f"remove {1 - ours.funnel['tokens_out'] / whole:.1%}: {ours.verdict}, {ours.delta:+.4f}")


if __name__ == "__main__":
    main()
