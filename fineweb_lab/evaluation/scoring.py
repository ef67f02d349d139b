"""Scoring a model on a suite's items, through lighteval's pipeline."""

import json
import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from fineweb_lab.errors import LabError
from fineweb_lab.evaluation.items import Items
from fineweb_lab.evaluation.suite import HELDOUT, Item, Metric
from fineweb_lab.execution import gpus
from fineweb_lab.store.entries import Meta
from fineweb_lab.store.tasks import Task

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Scores(Task):
    model: str
    """A key that determines the model."""
    items: Items
    device: str
    folder: Path = field(compare=False)
    threads: int = field(compare=False, default=1)
    training: Task | None = field(compare=False, repr=False, default=None)
    kind = "scores"
    purpose = "scores"
    revision = 4
    libraries = ("lighteval", "transformers", "torch")

    @property
    def label(self) -> str:
        return self.training.label if self.training else str(self.folder)

    @property
    def follows(self) -> Task | None:
        return self.training

    @property
    def wants_gpu(self) -> bool:
        return self.device == "cuda"

    @cached_property
    def per_item(self) -> dict[str, Floats]:
        """`bits` and `bytes` of each right answer, and `acc_norm`, NaN where there is no choice."""
        with np.load(self.entry.folder / "items.npz") as arrays:
            return dict(arrays)

    def values(self, metric: Metric) -> Floats:
        if metric == "acc_norm":
            return self.per_item[metric]
        return self.per_item["bits"] / self.per_item["bytes"]

    def weights(self, metric: Metric, among: NDArray[np.bool_] | bool = True) -> Floats:
        """Return the weights that turn `values` into the metric, over some of the items."""
        is_heldout = self.items.task_of == HELDOUT
        if metric == "heldout_bits_per_byte":
            sizes = self.per_item["bytes"] * (is_heldout & among)
            return sizes / max(sizes.sum(), 1)
        return self.items.weights(~is_heldout & ~np.isnan(self.values(metric)) & among)

    def mean(self, metric: Metric, among: NDArray[np.bool_] | bool = True) -> float | None:
        weights = self.weights(metric, among)
        return float(np.nan_to_num(self.values(metric)) @ weights) if weights.any() else None

    def by_task(self) -> dict[str, dict[str, float | None]]:
        found: dict[str, dict[str, float | None]] = {}
        for task in dict.fromkeys(self.items.task_of.tolist()):
            among = self.items.task_of == task
            bits: Metric = "heldout_bits_per_byte" if task == HELDOUT else "bits_per_byte"
            found[task] = {
                "acc_norm": self.mean("acc_norm", among),
                "bits_per_byte": self.mean(bits, among),
                "items": int(among.sum()),
            }
        return found

    def summary(self) -> dict[str, float]:
        """Return every metric that the suite has, overall and per task, under flat names."""
        found = {metric: self.mean(metric) for metric in get_args(Metric)}
        for task, values in self.by_task().items():
            found |= {f"{task}/{name}": values[name] for name in ("acc_norm", "bits_per_byte")}
        return {name: value for name, value in found.items() if value is not None}

    def as_jsonl(self) -> str:
        """Return a line for each item, with the log-likelihood of each of its choices."""
        logprobs = json.loads((self.entry.folder / "logprobs.json").read_text())
        rows = zip(self.items.all, logprobs, self.values("bits_per_byte"), strict=True)
        return "".join(
            json.dumps(vars(item) | {"logprobs": values, "bits_per_byte": bits}) + "\n"
            for item, values, bits in rows
        )

    def compute(self, folder: Path) -> Meta:
        import torch

        from fineweb_lab.evaluation.backend import SharedContextModel

        torch.set_num_threads(self.threads)
        items = self.items.all
        model = SharedContextModel(self.folder, gpus.own_device(self.device))
        details = evaluate(items, model, folder)
        logprobs = [detail.model_response.logprobs for detail in details]
        if not all(math.isfinite(value) for choices in logprobs for value in choices):
            raise LabError(f"{self.folder} gives likelihoods that are not numbers. It is broken.")
        (folder / "logprobs.json").write_text(json.dumps(logprobs))
        rows = zip(items, logprobs, details, strict=True)
        bits, size, correct = np.array([_item_scores(*row) for row in rows]).T
        np.savez(folder / "items.npz", bits=bits, bytes=size, acc_norm=correct)
        return {}


def _item_scores(item: Item, logprobs: list[float], detail: Any) -> tuple[float, float, float]:
    # Space at the end of the context is scored as part of the answer.
    scored = item.context[len(item.context.rstrip()) :] + item.choices[item.gold]
    correct = detail.metric["acc_norm"] if len(item.choices) > 1 else math.nan
    return -logprobs[item.gold] / math.log(2), len(scored.encode()), correct


def evaluate(items: list[Item], model: Any, scratch: Path) -> list[Any]:
    """Run lighteval on any of its backends, and return its details in the order of `items`."""
    from fineweb_lab.evaluation import lighteval_patches as lighteval

    accuracy = lighteval.LoglikelihoodAcc(lighteval.LogProbCharNorm(ignore_first_space=True))
    metric = lighteval.SampleLevelMetric(
        "acc_norm", True, lighteval.SamplingMethod.LOGPROBS, accuracy, np.mean
    )

    def prompt(row: dict[str, Item], _: str) -> Any:
        return lighteval.Doc(row["item"].context, row["item"].choices, row["item"].gold)

    config = lighteval.LightevalTaskConfig(
        "suite", prompt, "", "", [metric], few_shots_split="none"
    )
    task = lighteval.LightevalTask(config)
    task.dataset = {"validation": [{"item": item} for item in items]}
    pipeline = lighteval.pipeline_for([task], model, str(scratch))
    pipeline.evaluate()
    details = pipeline.evaluation_tracker.details_logger.details[task.full_name]
    return sorted(details, key=lambda detail: int(detail.doc.id))
