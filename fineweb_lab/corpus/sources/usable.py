"""Refusing a source's settings where its files give them no effect."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from fineweb_lab.corpus.formats.source_file import TABULAR, Columns, SourceFile
from fineweb_lab.corpus.sources.listing import Listing
from fineweb_lab.corpus.sources.source import Source
from fineweb_lab.errors import LabError, unknown


def check_formats(source: Source, listings: Mapping[Source, Listing]) -> None:
    """A variant inherits the baseline's settings, so one source that uses a setting is enough."""

    def files_with(setting: str) -> list[SourceFile]:
        value = getattr(source, setting)
        return [
            f for s, each in listings.items() if getattr(s, setting) == value for f in each.files
        ]

    if source.extractor != "trafilatura" and not any(
        file.holds_pages or (file.format, source.extractor) == ("warc", "wet")
        for file in files_with("extractor")
    ):
        raise LabError(
            f"source.extractor={source.extractor} has no effect, since the source has only text "
            "and no raw pages. Remove it, or give WARC or HTML files."
        )
    for key, name in _named(source.columns).items():
        if not any(file.format in TABULAR for file in files_with("columns")):
            raise LabError(
                f"source.columns.{key}={name} has no effect, since only JSON, CSV and Parquet "
                "have columns and the source has no such file. Remove it."
            )


def check_deduplication(uses: Sequence[tuple[Source, bool]]) -> None:
    """Each source comes with whether a recipe deduplicates it."""
    asking = [does for source, does in uses if source.deduplicate == "all"]
    if asking and not any(asking):
        raise LabError(
            "source.deduplicate=all has no effect, since no recipe deduplicates. Remove it, or "
            "add recipe.dedup.method=minhash."
        )


def check_columns(source: Source, found: Sequence[str]) -> None:
    for key, name in _named(source.columns).items():
        if found and name not in found and name not in source.optional_columns:
            raise unknown(f"column for source.columns.{key}:", name, found)


def _named(columns: Columns) -> dict[str, str]:
    return {key: name for key, name in asdict(columns).items() if name != key}
