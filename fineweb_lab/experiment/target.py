"""`target`: every arm's pool shrunk alike, so that it repeats as the user's real run would."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fineweb_lab.config.settings import Settings
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment.arms import Arm
from fineweb_lab.training.pools import Shrinking


def pooled(
    executor: Executor, settings: Settings, wanted: Sequence[tuple[Arm, int]], baseline: Arm
) -> list[Arm]:
    """Return each arm with its seed's pool in place of its whole corpus."""
    if not settings.target.epochs:
        return [arm for arm, _ in wanted]
    share = settings.pool_share(baseline.tokens)
    for arm, _ in wanted:
        _check(settings, arm, baseline, share)
    if share >= 1:
        return [arm for arm, _ in wanted]
    cuts = [
        [
            Shrinking(executor.store, body, math.ceil(round(share * body.tokens, 6)), seed)
            for body, _ in arm.index.portions(settings.scale.tokens)
        ]
        for arm, seed in wanted
    ]
    executor.run("Shrinking pools", (cut for own in cuts for cut in own))
    return [_within(arm, own, share) for (arm, _), own in zip(wanted, cuts, strict=True)]


def _within(arm: Arm, cuts: list[Shrinking], share: float) -> Arm:
    index = arm.index_from([cut.pool for cut in cuts])
    thinned = arm.placebo_tokens and min(round(share * arm.placebo_tokens), index.tokens)
    return replace(arm, index=index, placebo_tokens=thinned)


def _check(settings: Settings, arm: Arm, baseline: Arm, share: float) -> None:
    """`share` is how much of each corpus the target leaves."""
    scale, title = settings.scale, f"At this target, variant {arm.name!r}"
    portions = arm.index.portions(scale.tokens)
    here = max(tokens / (arm.placebo_tokens or body.tokens) for body, tokens in portions)
    real = here / share
    if share > 1 and here > 1:
        raise LabError(
            f"{title} goes through its text {real:.3g} times, but the source is so small that it "
            f"would do so {here:.3g} times. Give it {min(share, here):.2f} times as much input, "
            "or choose a smaller scale=."
        )
    if 1 < settings.max_epochs < round(real):
        raise LabError(
            f"{title} goes through its text {real:.3g} times, and max_epochs="
            f"{settings.max_epochs}. Raise that, or leave it out."
        )
    if real > scale.steps:
        raise LabError(
            f"{title} goes through its text {real:,.0f} times, and scale={scale.name} has only "
            f"{scale.steps:,} steps. Check that target.pool_tokens= is the size of the baseline's "
            "whole corpus, or choose a larger scale=."
        )
    for corpus in (corpus for corpus in arm.corpora if corpus.source != baseline.corpus.source):
        if any(c.reading.files_read < c.reading.files_listed for c in (corpus, baseline.corpus)):
            raise LabError(
                f"Variant {arm.name!r} has another source, whose real size a sample does not "
                "tell. Read both whole, with source.tokens=all, or leave out the target."
            )
