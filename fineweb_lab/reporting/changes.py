"""What each variant changes of the baseline, in words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from fineweb_lab.config.reproduction import public_source
from fineweb_lab.config.settings import Variant
from fineweb_lab.config.variants import PLACEBO
from fineweb_lab.corpus.provenance import source_name
from fineweb_lab.corpus.recipe import Dedup, LineEdits, Recipe, Repeat, Rule
from fineweb_lab.corpus.signals.catalogue import DESCRIPTIONS
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.corpus.steps.order import deduplications, steps_of
from fineweb_lab.errors import scrubbed
from fineweb_lab.experiment.recipe_lines import public_rule
from fineweb_lab.reporting.wording import COMPARISONS, listed, meaning

RULES_SPELT_OUT, NAMED = 3, 5
_WORDED = ("rules", "dedup", "repeat", "steps", "line_edits", "snapshot")


@dataclass(frozen=True)
class Change:
    sentence: str
    steps: tuple[str, ...] = ()
    """The rows of the variant's funnel that it adds or alters."""


def describe(name: str, variants: Mapping[str, Variant]) -> Change:
    """The first of the `variants` is the baseline."""
    if name == PLACEBO:
        return Change("Drops as many tokens as the harshest variant, but at random: a control.")
    variant, baseline = variants[name], next(iter(variants.values()))
    if not variant.mix:
        clauses = list(_clauses(variant, baseline))
        steps = tuple(step for clause in clauses for step in clause.steps)
        return Change(_sentence(clauses), steps)
    total, parts = sum(part.weight for part in variant.mix), []
    for part in variant.mix:
        own = [c.sentence for c in _clauses(Variant(baseline.source, part.recipe), baseline)]
        recipe = f" (with a recipe that {'; '.join(own)})" * bool(own)
        parts.append(f"{part.weight / total:.0%} from {source_name(part.source)}{recipe}")
    return Change(f"Takes its tokens {listed(parts)}.")


def _sentence(clauses: Sequence[Change]) -> str:
    text = "; ".join(clause.sentence for clause in clauses) or "changes nothing"
    return f"{text[0].upper()}{text[1:]}."


def _clauses(variant: Variant, baseline: Variant) -> Iterator[Change]:
    ours, theirs = variant.recipe, baseline.recipe
    if variant.source != baseline.source:
        yield Change(_source(variant.source, baseline.source))
    yield from _rules(ours.active_rules, theirs.active_rules)
    own, base = deduplications(ours), deduplications(theirs)
    if own != base:
        text = ", then ".join(map(_deduplication, own)) or "does not deduplicate"
        yield Change(text, tuple(dedup.reason for dedup in own if dedup not in base))
    if ours.steps != theirs.steps:
        yield Change(f"runs the steps {', '.join(dict.fromkeys(s.name for s in steps_of(ours)))}")
    if ours.repeat != theirs.repeat:
        tables = map(_repetition, ours.repeat.tables if ours.repeat else [])
        yield Change(", then ".join(tables) or "repeats no document")
    yield from _settings(ours, theirs)


def _source(ours: Source, theirs: Source) -> str:
    if source_name(ours) != source_name(theirs):
        return f"reads {source_name(ours)} in place of {source_name(theirs)}"
    own, base = public_source(ours), public_source(theirs)
    return f"reads the source with {_differing(dict.fromkeys(base, 'default') | own, base)}"


def _rules(ours: dict[str, Rule], theirs: dict[str, Rule]) -> Iterator[Change]:
    added = {name: rule for name, rule in ours.items() if name not in theirs}
    gone = {name: rule for name, rule in theirs.items() if name not in ours}
    altered = {name: rule for name, rule in ours.items() if rule != theirs.get(name, rule)}
    if added:
        yield Change(_group(added, "also drops", "adds"), tuple(added))
    if gone:
        yield Change(_group(gone, "no longer drops", "turns off"))
    if len(altered) > RULES_SPELT_OUT:
        yield Change(_group(altered, "drops", "alters"), tuple(altered))
        return
    for name, rule in altered.items():
        base = theirs[name]
        if replace(base, threshold=rule.threshold, removes=rule.removes) == rule:
            was = f"where the baseline's limit is {_limit(base)}"
        else:
            own, other = public_rule(rule), public_rule(base)
            was = f"with {_differing(dict.fromkeys(other, 'default') | own, other) or 'other args'}"
        yield Change(f"drops {_documents(name, rule)}, {was}", (name,))


def _group(rules: dict[str, Rule], verb_for_few: str, verb_for_many: str) -> str:
    if len(rules) <= RULES_SPELT_OUT:
        first, *others = (_documents(*pair, len(rules) == 1) for pair in rules.items())
        if first.startswith("documents "):
            others = [other.removeprefix("documents ") for other in others]
        return f"{verb_for_few} {listed([first, *others], 'or')}"
    names = [f"{name} {rule.drop_if} {_limit(rule)}" for name, rule in rules.items()]
    return f"{verb_for_many} {len(rules)} rules: {_some(names)}"


def _documents(name: str, rule: Rule, is_explained: bool = True) -> str:
    if rule.filter:
        return f"what the filter {rule.filter} rejects"
    if rule.names:
        names = _some(rule.names, "or")
        return f"documents whose {rule.column} is {'not ' * (rule.keep is not None)}{names}"
    if rule.is_own:
        signal = f"{name} (from {scrubbed(rule.own_signal or '')}{', rounded' * rule.rounded})"
    else:
        words = meaning(rule.signal, DESCRIPTIONS[rule.signal]).partition(". In")[0]
        signal = rule.signal + f" ({words})" * is_explained
    if rule.removes is not None:
        end = "lowest" if "<" in rule.drop_if else "highest"
        return f"the {_limit(rule)} that rank {end} by {signal}"
    return f"documents whose {signal} is {COMPARISONS[rule.drop_if]} {_limit(rule)}"


def _limit(rule: Rule) -> str:
    if rule.removes is not None:
        return f"{100 * rule.removes:g}% of tokens"
    return f"{rule.threshold:.15g}"


def _deduplication(dedup: Dedup) -> str:
    verb = "removes duplicates" if dedup.keep == "survivors" else "keeps only the duplicates"
    scope = "within each snapshot" if dedup.scope == "snapshot" else "across all snapshots"
    usual = replace(Dedup(), scope=dedup.scope, method=dedup.method, keep=dedup.keep)
    rest = _differing(asdict(replace(dedup, then=None)), asdict(usual))
    return f"{verb} by {dedup.method} {scope}" + f" ({rest})" * bool(rest)


def _repetition(repeat: Repeat) -> str:
    start = "" if repeat.times else "from percentile " if repeat.percentiles else "from "
    weights = [f"{start}{group} ×{weight:g}" for group, weight in repeat.weights.items()]
    return f"repeats documents by {repeat.by} ({_some(weights)})"


def _some(items: Sequence[str], last: str = "and") -> str:
    rest = [f"{len(items) - NAMED} more"] * (len(items) > NAMED)
    return listed([*items[:NAMED], *rest], last)


def _line_edits(edits: LineEdits | None) -> Iterator[str]:
    """Yield what each of C4's edits that is on takes out."""
    if edits:
        kinds = {
            "lines without final punctuation": edits.terminal_punctuation,
            f"lines of under {edits.min_words} words": edits.min_words,
            f"lines with a word of over {edits.max_word_length} characters": edits.max_word_length,
            "lines about JavaScript": edits.javascript,
            "lines about cookies or policies": edits.policy,
            "citation marks": edits.remove_citations,
        }
        yield from (kind for kind, is_on in kinds.items() if is_on)


def _settings(ours: Recipe, theirs: Recipe) -> Iterator[Change]:
    cut, was_cut = list(_line_edits(ours.line_edits)), list(_line_edits(theirs.line_edits))
    if added := [kind for kind in cut if kind not in was_cut]:
        yield Change(f"takes out {listed(added)}", ("line_edits",))
    if gone := [kind for kind in was_cut if kind not in cut]:
        yield Change(f"no longer takes out {listed(gone)}", ("line_edits",) * bool(cut))
    if ours.snapshot != theirs.snapshot:
        kept = f"only the snapshot {ours.snapshot}" if ours.snapshot else "every snapshot"
        yield Change(f"keeps {kept}", ("other_snapshot",) * bool(ours.snapshot))
    own, base = asdict(ours), asdict(theirs)
    for key in (key for key in own if key not in _WORDED and own[key] != base[key]):
        if key == "pii":
            masks = [kind for kind, is_on in (own[key] or {}).items() if is_on]
            kinds = [{"emails": "e-mail", "ips": "IP"}[kind] for kind in masks]
            yield Change(f"masks {listed(kinds or ['no'])} addresses")
        elif key == "decontaminate" and ours.decontaminate:
            tasks = _some(ours.decontaminate.tasks)
            yield Change(f"drops documents that hold items of {tasks}", ("contaminated",))
        else:
            yield Change(f"sets {_differing({key: own[key]}, base)}")


def _differing(ours: dict[str, Any], theirs: dict[str, Any], prefix: str = "") -> str:
    found = []
    for key, value in ours.items():
        if isinstance(value, dict) and isinstance(theirs.get(key), dict):
            found.append(_differing(value, theirs[key], f"{prefix}{key}."))
        elif value != theirs.get(key):
            found.append(scrubbed(f"{prefix}{key}={_shown(value)}"))
    return ", ".join(filter(None, found))


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_shown, value[:NAMED]))}{',…' * (len(value) > NAMED)}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return str(value)
