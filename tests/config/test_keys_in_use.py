"""A key either has an effect on a command, or is refused."""

import re
import shlex
from pathlib import Path

import pytest

from fineweb_lab import commands, usage
from fineweb_lab.cli import compose
from fineweb_lab.config import library
from fineweb_lab.errors import LabError
from tests.support import TINY, small_corpus, write_jsonl

LINES = "experiment=filter_lines_ratio"
SOURCE = ("source=files", "source.path=in.jsonl")
GERMAN = f"{LINES} recipe.language.keep=[de]"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{LINES} model=gpt2", "experiment does not use model. Leave it out: it is for evaluate"),
        (f"{LINES} +model=gpt2", "experiment does not use model"),
        (f"{LINES} export.tokens=true", "it is for build"),
        (f"{LINES} power.level=0.9", "it is for plan"),
        (f"{LINES} +modle=gpt2", "Unknown key 'modle'"),
        ("build seeds=3", "build does not use seeds"),
        ("build scale=cpu", "build does not use scale"),
        ("build devices.precision=bf16", "build does not use devices.precision"),
        ("build wandb.project=mine", "build does not use wandb.project"),
        ("inspect label.model=a", "it is for label"),
        ("evaluate source=files", "evaluate does not use source"),
        ("discover recipe=c4", "discover does not use recipe"),
        ("discover source=files source.path=a", "discover does not use source.path"),
        ("leaderboard eval=fineweb", "leaderboard does not use eval"),
        ("clean clean.wat=logs", "Did you mean 'clean.what'"),
        ("build inspect", "Give one command"),
        ("experiment=compare compare.paths=[a,b] source.path=c", "all its corpora from compare"),
        (f"{LINES} baseline_name=placebo", "'placebo' is taken"),
        (f"{LINES} baseline_name=all_three", "'all_three' is taken"),
        (f"build {LINES}", "Add variant=: baseline, line_punct, "),
        (f"build {LINES} variant=all", "Unknown variant 'all'"),
        ("inspect +variants.a.mix=[{weight:1},{source:b,weight:1}] variant=a", "is a mix"),
        ("build experiment=sweep", "A sweep writes each threshold's recipe"),
    ],
)
def test_a_key_without_an_effect_is_refused(line, message):
    with pytest.raises(LabError, match=re.escape(message)):
        compose(*line.split())


def test_an_experiments_file_is_held_to_the_same(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("power: {level: 0.9}\nseeds: 7")
    assert compose("plan", f"experiment={file}").power.level == 0.9
    assert compose(f"experiment={file}").seeds == 7
    assert compose("build", f"experiment={file}").source.kind == "sample"
    file.write_text("model: gpt2")
    with pytest.raises(LabError, match="experiment does not use model"):
        compose(f"experiment={file}")


@pytest.mark.parametrize("name", commands.names())
def test_each_command_has_its_help_and_takes_the_sites_keys(name):
    options, text = commands.load(name).Options, usage.of_command(name)
    site = ("executor=slurm", "wandb.mode=disabled", "devices.kind=cpu", "language_model=packaged")
    needed = ("discover.better=a", "discover.worse=b") * (name == "discover")
    assert compose(name, *site, *needed).executor.kind == "slurm"
    assert (f"  {name}." in text) == (name in options.__annotations__)
    assert ("seeds" in text) == (
        name in ("experiment", "doctor", "plan", "prefetch", "screen", "discover")
    )
    assert max(map(len, f"{text}\n{usage.overview()}".splitlines())) <= 80


def test_a_variant_is_built_by_its_name():
    rules = compose("build", LINES, "variant=short_lines").recipe.active_rules
    assert ("short_line_ratio" in rules, "line_punct_ratio" in rules) == (True, False)


@pytest.mark.parametrize("name", ["plan", "experiment"])
def test_english_benchmarks_do_not_decide_on_german_text_unasked(command, name):
    with pytest.raises(LabError, match="keeps only de, but English benchmarks would decide"):
        command(name, *GERMAN.split())
    named = f"eval.tasks=[{','.join(library.load(library.files('eval')['small'])['tasks'])}]"
    assert command("plan", *GERMAN.split(), named).runs_total == 18


@pytest.mark.parametrize("recipe", ["raw", "fineweb"])
def test_plan_refuses_a_corpus_that_is_known_to_be_too_small(command, tmp_path, recipe):
    small_corpus(tmp_path / "in.jsonl")
    given = ("plan", *SOURCE, f"recipe={recipe}", "+variants.a.recipe.pii={emails:true}")
    assert command(*given, "scale=400m").runs_total
    built = command("build", *SOURCE, "recipe=raw", "out=built")
    with pytest.raises(LabError, match=f"keeps at most {built.tokens_out + 60:,} GPT-2 tokens"):
        command(*given, "scale=400m")
    assert command(*given, *TINY).runs_total


def test_plan_refuses_what_the_run_would(command, tmp_path):
    write_jsonl(tmp_path / "task.jsonl", [{"question": "?", "choices": ["a"], "answer": 3}])
    with pytest.raises(LabError, match=r"task\.jsonl, line 1"):
        command("plan", LINES, "+eval.custom.mine.path=task.jsonl")
    with pytest.raises(LabError, match="Nothing exists at"):
        command("plan", LINES, *SOURCE)


def test_results_hold_no_credential_and_still_reproduce(command, tmp_path, monkeypatch):
    small_corpus(tmp_path / "in.jsonl", 12)
    monkeypatch.setenv("VENDOR_TOKEN", "from-the-environment")
    Path("mine.py").write_text(
        "def size(text, min_tokens, api_key, k, headers, server, text_key):\n"
        "    assert (api_key, k, text_key) == ('hunter2', 'from-the-environment', '${body}')\n"
        "    return len(text.split()) - min_tokens\n"
    )
    Path("asked.yaml").write_text(
        "variants: {long: {recipe: {rules: {size: {function: 'mine.py:size', drop_if: <, "
        "threshold: 0, args: {k: '${oc.env:VENDOR_TOKEN}', text_key: '\\${body}'}}}}}}"
    )
    args = "+variants.long.recipe.rules.size.args"
    given = (f"{args}.api_key=hunter2", f"{args}.min_tokens=540")
    given += (
        f"{args}.headers={{Authorization:'Bearer hunter2'}}",
        f"{args}.server='http://a.b/?s=hunter2'",
    )
    small = (*SOURCE, "recipe=raw", *TINY, "seeds=1", "placebo=false")
    result = command("experiment=asked.yaml", *small, *given, "wandb.mode=offline")
    written = [p.read_bytes() for f in ("out", "store") for p in Path(f).rglob("*") if p.is_file()]
    assert not [text for text in written if b"hunter2" in text or b"from-the-env" in text]
    assert {"experiment=asked.yaml", given[1], f"{args}.api_key=HIDDEN"} < set(
        shlex.split(result.command)
    )

    build = ("build", *SOURCE, "recipe=out/variants/long.yaml", "out=built")
    with pytest.raises(LabError, match="API_KEY"):
        command(*build)
    for name in ("API_KEY", "AUTHORIZATION", "SERVER"):
        monkeypatch.setenv(name, "hunter2")
    assert command(*build).tokens_out == result.variants[1].funnel["tokens_out"]
