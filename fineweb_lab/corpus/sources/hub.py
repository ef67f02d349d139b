"""`source=hub`: the data files of a Hugging Face dataset, at one commit."""

import fnmatch
import glob
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fineweb_lab.corpus.formats.source_file import SourceFile
from fineweb_lab.corpus.sources.listing import Listing, data_among
from fineweb_lab.corpus.sources.source import Tables
from fineweb_lab.errors import LabError, unknown
from fineweb_lab.io.downloads import is_http, without_credentials
from fineweb_lab.io.hub import patiently
from fineweb_lab.store.entries import Entry, Meta, Store
from fineweb_lab.store.tasks import Task

NOT_READ = "not_read.json"


@dataclass(frozen=True)
class HubListing(Task):
    """A config's files. The store keeps the first listing, which pins a branch to its commit."""

    endpoint: str
    dataset: str
    config: str | None
    split: str
    asked_revision: str | None
    pattern: str | None
    kind = "listings"
    purpose = "kept"

    def compute(self, folder: Path) -> Meta:
        from fsspec.utils import glob_translate
        from huggingface_hub import HfApi, RepoFile

        api, data = HfApi(self.endpoint), set()
        listed: dict[str, tuple[str, int]] = {}
        info = _info(self.endpoint, self.dataset, self.asked_revision)
        card = info.card_data.to_dict() if info.card_data else {}

        def tree(folder: str) -> list[Any]:
            options: Any = {"recursive": True, "revision": info.sha, "repo_type": "dataset"}
            return patiently(
                self.dataset, lambda: list(api.list_repo_tree(self.dataset, folder, **options))
            )

        for pattern in [self.pattern] if self.pattern else self._patterns(card):
            fixed = glob.magic_check.split(pattern)[0].rpartition("/")[0]  # type: ignore[attr-defined]
            matches = re.compile(glob_translate(pattern)).fullmatch
            found = {
                item.path: (item.blob_id, item.size)
                for item in tree(fixed)
                if isinstance(item, RepoFile)
                and matches(item.path)
                and "/." not in f"/{item.path}".removeprefix(f"/{fixed}" if fixed else "")
            }
            listed |= found
            data |= data_among(found, pattern)
        files = {path: details for path, details in listed.items() if path in data}
        if not files:
            raise LabError(
                f"{self.dataset} has no readable file for this config and split. "
                "Check source.config=, source.split= and source.files= against its card."
            )
        (folder / "files.json").write_text(json.dumps(files))
        if not_read := sorted(listed.keys() - data):
            (folder / NOT_READ).write_text(json.dumps(not_read))
        return {"commit": info.sha, "license": card.get("license")}

    def _patterns(self, card: dict[str, Any]) -> list[str]:
        configs = {config["config_name"]: config for config in card.get("configs") or []}
        if not configs and self.config in (None, "default"):
            return ["**"]
        marked = [name for name, c in configs.items() if c.get("default") or len(configs) == 1]
        name = self.config or next(iter(marked), "default")
        if name not in configs:
            raise unknown(f"config of {self.dataset}", name, configs or ["default"])
        listed = _as_list(configs[name].get("data_files", "**"))
        splits = {e["split"]: _as_list(e["path"]) for e in listed if isinstance(e, dict)}
        splits = splits or {"train": listed}
        if self.split not in splits:
            raise unknown(f"split of {self.dataset}", self.split, splits)
        folder = configs[name].get("data_dir")
        return [str(Path(folder or "", pattern)) for pattern in splits[self.split]]


@dataclass(frozen=True)
class HubList(Task):
    """A list that a dataset keeps as a text file. The store keeps its first copy."""

    endpoint: str
    dataset: str
    path: str
    asked_revision: str | None
    kind = "listings"
    purpose = "kept"

    def compute(self, folder: Path) -> Meta:
        info = _info(self.endpoint, self.dataset, self.asked_revision)
        location = f"hf://datasets/{self.dataset}@{info.sha}/{self.path}"
        with SourceFile("", location).local(folder) as path:
            path.rename(folder / "list.txt")
        return {"commit": info.sha, "license": info.card_data and info.card_data.get("license")}


@dataclass(frozen=True, kw_only=True)
class Hub(Tables):
    dataset: str = "HuggingFaceFW/fineweb"
    config: str | None = None
    split: str = "train"
    files: str | None = None
    """A glob of the files to read, in place of the config and split of the dataset's card."""
    url_list: str | None = None
    """A file of the dataset that lists its data files, which are elsewhere."""
    revision: str | None = None
    kind = "hub"
    implied_by = "dataset"

    @property
    def title(self) -> str:
        return self.dataset

    def listing(self, store: Store) -> Listing:
        entry = self._pinned(store).entry
        if self.url_list:
            return self._from_urls(fnmatch.filter(lines_of(entry), self.files or "*"))
        root = f"hf://datasets/{self.dataset}@{entry.meta['commit']}"
        files = json.loads((entry.folder / "files.json").read_text())
        not_read = entry.folder / NOT_READ
        return Listing(
            [SourceFile(f"git:{blob}", f"{root}/{p}", size) for p, (blob, size) in files.items()],
            json.loads(not_read.read_text()) if not_read.exists() else [],
        )

    def provenance(self, store: Store) -> Meta:
        return {"dataset": self.dataset, "config": self.config} | self._pinned(store).entry.meta

    def pinned(self, store: Store) -> "Hub":
        return replace(self, revision=self._pinned(store).entry.meta["commit"])

    def attribution(self, store: Store) -> str:
        pinned, config = self._pinned(store).entry.meta, self.config and f", config {self.config}"
        return (
            f"The Hugging Face dataset {self.dataset}{config or ''}, at commit {pinned['commit']}. "
            f"Its card gives its licence as: {pinned['license'] or 'none stated'}."
        )

    def _pinned(self, store: Store) -> HubListing | HubList:
        if self.url_list:
            return HubList(store, endpoint(), self.dataset, self.url_list, self.revision)
        asked = (self.dataset, self.config, self.split, self.revision, self.files)
        return HubListing(store, endpoint(), *asked)

    def _from_urls(self, listed: list[str]) -> Listing:
        # A published list must not be able to name this machine's own files.
        urls = [url for url in listed if is_http(url)]
        data = data_among(urls, self.files or "*")
        if not data:
            raise LabError(f"{self.url_list} lists no data file that matches source.files=.")
        return Listing(
            [SourceFile(f"url:{url}", url) for url in urls if url in data],
            [without_credentials(line) for line in listed if line not in data],
        )


def endpoint() -> str:
    from huggingface_hub import constants

    return constants.ENDPOINT


def lines_of(hub_list: Entry) -> list[str]:
    return (hub_list.folder / "list.txt").read_text("utf-8").split()


def _info(endpoint: str, dataset: str, revision: str | None) -> Any:
    from huggingface_hub import HfApi

    return patiently(dataset, lambda: HfApi(endpoint).dataset_info(dataset, revision=revision))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
