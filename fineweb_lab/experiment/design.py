"""An experiment's design: from scratch, or as branches of one trunk per seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from fineweb_lab.config.settings import Ingredient, Settings, Variant
from fineweb_lab.corpus.steps.order import deduplications, repeats
from fineweb_lab.errors import LabError
from fineweb_lab.execution.executor import Executor
from fineweb_lab.experiment.arms import Arm, same_source
from fineweb_lab.experiment.target import pooled
from fineweb_lab.tokens.index import TokenIndex
from fineweb_lab.training import devices
from fineweb_lab.training.run import Branch, Run, Trunk
from fineweb_lab.training.scale import Scale
from fineweb_lab.training.sides import Cut, Division
from fineweb_lab.training.token_order import TokenOrder

TRUNK_SPARE = 1.02
"""A long trunk's strands need more text than they read."""


@dataclass(frozen=True)
class Design:
    settings: Settings

    @cached_property
    def branch(self) -> float:
        """The share of the steps that the arms have in common."""
        settings = self.settings
        if settings.branch != "auto":
            return settings.branch
        usual = 0 if settings.start_from else settings.scale.branch  # A checkpoint is a trunk.
        return usual if self._divides(usual) and _only_chooses_documents(settings) else 0

    def check(self) -> None:
        if self.branch and not self._divides(self.branch):
            raise LabError(
                f"branch={self.branch:g} of {self.settings.scale.steps} step(s) leaves none on one "
                "side. Give another share, more scale.steps=, or branch=0 to train from scratch."
            )

    def _divides(self, share: float) -> bool:
        return 0 < round(share * self.settings.scale.steps) < self.settings.scale.steps

    @property
    def trunk_steps(self) -> int:
        return round(self.branch * self.settings.scale.steps)

    @property
    def trunk_tokens(self) -> int:
        return self.trunk_steps * self.settings.scale.step_tokens

    @property
    def own_tokens(self) -> int:
        """What each run trains on beyond its trunk."""
        return self.settings.scale.tokens - self.trunk_tokens

    @property
    def margin(self) -> float:
        """The suite's margin is for a whole run, and a branch has less time to differ."""
        margin = self.settings.eval.equivalence_margin
        return float(f"{margin * (1 - self.branch):.6g}") if self.branch else margin

    def runs(
        self,
        executor: Executor,
        wanted: Sequence[tuple[Arm, int]],
        baseline: Arm,
        layout: devices.Layout,
    ) -> list[Run]:
        """Return the run of each arm and seed, or refuse one that its side cannot fill."""
        seeds = [seed for _, seed in wanted]
        wanted = list(zip(pooled(executor, self.settings, wanted, baseline), seeds, strict=True))
        if not self.branch:
            return [run_of(self.settings, arm, seed, layout) for arm, seed in wanted]
        store, scale, whole = executor.store, self.settings.scale, {}
        baselines = pooled(executor, self.settings, [(baseline, seed) for seed in seeds], baseline)
        for seed, index in zip(seeds, (arm.index for arm in baselines), strict=True):
            due = -(-index.tokens * self.trunk_steps // scale.steps)
            held = min(int(TRUNK_SPARE * self.trunk_tokens), due)
            whole[seed] = Division(store, Cut(store, index, held, seed), index)
        divisions = [
            [Division(store, whole[seed].cut, body) for body, _ in arm.index.portions(scale.tokens)]
            for arm, seed in wanted
        ]
        executor.run("Dividing documents", chain(whole.values(), *divisions))
        how = scale, devices.numerics(self.settings.devices), layout
        trunks = {}
        for seed, division in whole.items():
            order = _order(
                scale,
                division.side(True, self.trunk_steps / scale.steps),
                None,
                self.trunk_steps,
                seed,
            )
            trunks[seed] = Trunk(store, order, *how, f"the trunk, seed {seed}")
        return [
            Branch(store, self._rest(arm, own), *how, f"{arm.name}, seed {seed}", trunks[seed])
            for (arm, seed), own in zip(wanted, divisions, strict=True)
        ]

    def _rest(self, arm: Arm, divisions: list[Division]) -> TokenOrder:
        """Return the order of an arm's documents that its trunk cannot have read."""
        share, seed = self.own_tokens / self.settings.scale.tokens, divisions[0].cut.seed
        sides = [division.side(False, share) for division in divisions]
        index = arm.index_from(sides)
        least = self.settings.fewest_tokens
        for side, needed in index.portions(self.own_tokens):
            if side.tokens < least(needed):
                raise LabError(
                    f"With seed {seed}, {'a part of ' * bool(arm.mix)}variant {arm.name!r} keeps "
                    f"{side.tokens:,} tokens beyond the trunk's documents, but its branch trains "
                    f"on {needed:,}. Give it more input, or train from scratch with branch=0."
                )
        fewest = max(index.tokens * arm.tokens // arm.index.tokens, least(self.own_tokens))
        thinned = fewest if arm.placebo_tokens and fewest < index.tokens else None
        return _order(
            self.settings.scale, index, thinned, self.settings.scale.steps - self.trunk_steps, seed
        )


def run_of(settings: Settings, arm: Arm, seed: int, layout: devices.Layout) -> Run:
    """Return an arm's run from scratch."""
    order = _order(settings.scale, arm.index, arm.placebo_tokens, settings.scale.steps, seed)
    numerics = devices.numerics(settings.devices)
    return Run(order.store, order, settings.scale, numerics, layout, f"{arm.name}, seed {seed}")


def _order(
    scale: Scale, index: TokenIndex, thinned: int | None, steps: int, seed: int
) -> TokenOrder:
    store = index.tokenizer.store
    return TokenOrder(store, index, thinned, steps, scale.batch, scale.sequence, seed)


def _only_chooses_documents(settings: Settings) -> bool:
    """Another corpus is judged whole, and what repeats costs shows only over a whole run."""
    baseline = settings.baseline

    def is_alike(part: Ingredient) -> bool:
        has_same_copies = deduplications(part.recipe) == deduplications(baseline.recipe)
        return has_same_copies and same_source(Variant(part.source, part.recipe), baseline)

    parts = (part for variant in settings.variants.values() for part in variant.ingredients)
    is_fresh = settings.epochs_allowed == 1 and not repeats(baseline.recipe)
    return is_fresh and all(map(is_alike, parts))
