"""Does a screen rank rules as really trained branches do, and do its bands hold?

The 24 rules were fixed before any was screened or trained: twelve signals, each in both directions,
removing 11%, 20% or 29% of the tokens in turn. The screen has seeds 0 to 3 and its own items. The
branches have seeds 4 to 11, and in each split of those, four are the truth and four the rival.
"""

import argparse
import json
from itertools import combinations, cycle, product
from pathlib import Path

import numpy as np
from scipy import stats

import fineweb_lab
from analysis import agreement
from fineweb_lab import workspace
from fineweb_lab.cli import compose
from fineweb_lab.experiment.arms import build_arms
from fineweb_lab.experiment.screening import predicting, stored
from fineweb_lab.experiment.screening.curves import at_thresholds
from fineweb_lab.store.entries import Store
from fineweb_lab.verdicts.effects import Effects, Removals, Valuation

SIGNALS = (
    *("line_punct_ratio", "mean_line_length", "digit_ratio", "uppercase_ratio"),
    *("punctuation_ratio", "character_count", "compression_ratio", "character_entropy"),
    *("unique_word_ratio", "capitalised_word_ratio", "short_word_ratio", "long_word_ratio"),
)
RULES = {
    f"{'low' if drop_if == '<' else 'high'}_{signal}": (signal, drop_if, share)
    for (signal, drop_if), share in zip(product(SIGNALS, "<>"), cycle((0.11, 0.2, 0.29)))
}
VARIANTS = [
    f"+variants.{name}.recipe.rules.{signal}.{key}={value}"
    for name, (signal, drop_if, share) in RULES.items()
    for key, value in (("drop_if", drop_if), ("removes", share))
]
SEEDS, RANDOM_COLUMNS = 4, 1000


def predictions(corpus: list[str], variants: list[str]) -> tuple[Valuation, dict[str, Effects]]:
    settings = compose(*corpus, *variants)
    screen = ("screen", "screen.signals=[]", f"seeds={SEEDS}", f"out={settings.workdir}-screen")
    fineweb_lab.run(*screen, *corpus)
    with workspace.opened(settings) as space:
        baseline, *arms = build_arms(space.executor, settings, settings.every_variant)
        screened = stored.find(space.store, baseline.corpus, settings)
        return screened.valuation, predicting.of_arms(screened, arms)


def branches(corpus: list[str], out: Path) -> np.ndarray:
    """Return a row of differences for each rule, which are trained unless `out` has them."""
    if not (out / "results.json").exists():
        fresh = (f"first_seed={SEEDS}", f"seeds={2 * SEEDS}", "placebo=false", f"out={out}")
        fineweb_lab.run(*corpus, *VARIANTS, *fresh)
    baseline, *variants = json.loads((out / "results.json").read_text())["variants"]
    return np.array([variant["scores"] for variant in variants]) - baseline["scores"]


def compare(effects: dict[str, Effects], real: np.ndarray) -> None:
    predicted = np.array([effects[name].predicted[0] for name in RULES])
    half = np.array([effects[name].half_width[0] for name in RULES])
    truth, error = real.mean(1), stats.sem(real, axis=1)
    for name, *row in zip(RULES, predicted, half, truth, error, strict=True):
        print(f"{name:<28}", "predicted {:+.4f} ± {:.4f}, real {:+.4f} (SE {:.4f})".format(*row))
    found = []
    for chosen in combinations(range(2 * SEEDS), SEEDS):
        ours, rival = real[:, chosen].mean(1), np.delete(real, chosen, 1).mean(1)
        found.append([stats.spearmanr(ours, other).statistic for other in (predicted, rival)])
    screen, seeds = np.mean(found, 0)
    print(f"Spearman with {SEEDS} real seeds: the screen {screen:.3f}, {SEEDS} others {seeds:.3f}")
    print(
        f"Ratio {screen / seeds:.2f}. With all: {stats.spearmanr(truth, predicted).statistic:.3f}"
    )
    fit = stats.linregress(predicted, truth)
    print(f"Real over predicted: slope {fit.slope:.2f} (SE {fit.stderr:.2f}), {fit.intercept:+.4f}")
    print(f"The bands cover {(np.abs(truth - predicted) <= half).sum()} of {len(RULES)} real means")
    clear = np.abs(predicted) > half
    print(f"{clear.sum()} are clear, {(clear & (predicted * truth > 0)).sum()} with the real sign")


def random_columns(valuation: Valuation) -> None:
    random, shares, flagged = np.random.default_rng(0), np.linspace(0.025, 0.5, 20), np.zeros(2)
    for _ in range(RANDOM_COLUMNS):
        column = random.random(len(valuation.tokens))
        numbers = [at_thresholds(values, "<", shares) for values in (column, 1 - column)]
        names = [Removals((24 * column).astype(int), 24, are_nested=False)]
        flagged += [
            any((np.abs(one.predicted) > one.half_width).any() for one in valuation.effects(family))
            for family in (numbers, names)
        ]
    print(
        "Random columns flagged: {:.1%} of numbers, {:.1%} of names".format(
            *flagged / RANDOM_COLUMNS
        )
    )


def long_runs(store: Path, corpus: list[str]) -> None:
    """Set predictions beside the longest runs that `analysis.agreement` left in its store."""
    opened = Store.open(store)
    records = [e.meta for name in opened.names("experiments") for e in opened.children(name)]
    truth = max(records, key=lambda record: (record["work"], record["seeds"]))["deltas"]
    effects = predictions(corpus, agreement.variants(corpus))[1]
    pairs = np.array([(effects[name].predicted[0], truth[name]) for name in agreement.RULES])
    for name, pair in zip(agreement.RULES, pairs, strict=True):
        print(f"{name:<16}", "predicted {:+.4f}, long runs {:+.4f}".format(*pair))
    ranks, linear = stats.spearmanr(*pairs.T).statistic, stats.pearsonr(*pairs.T).statistic
    print(f"With the long runs: Spearman {ranks:.2f}, Pearson {linear:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("text", nargs="+")
    parser.add_argument(
        "--long", action="store_true", help="on the agreement study's store and text"
    )
    options, overrides = parser.parse_known_args()
    corpus = ["source=files", f"source.path=[{','.join(options.text)}]", "source.tokens=all"]
    corpus += ["recipe=raw", f"workdir={options.store}", "wandb.mode=disabled", *overrides]
    if options.long:
        long_runs(options.store, corpus)
        return
    valuation, effects = predictions(corpus, VARIANTS)
    compare(effects, branches(corpus, Path(f"{options.store}-out")))
    random_columns(valuation)


if __name__ == "__main__":
    main()
