"""Published FineWeb documents and real crawl files, where FINEWEB_LAB_DATA has them."""

from fineweb_lab.corpus.masking import EMAILS, IPV4S
from fineweb_lab.files import json_lines, open_stream
from tests.support import exported, real_data, select_files

NOT_TEXT_RULES = (
    "domain subdomain url hard_blacklisted soft_blacklisted blacklisted_subword language"
)


def test_the_text_rules_keep_what_fineweb_published(shared_executor):
    off = [f"recipe.rules.{rule}.threshold=null" for rule in NOT_TEXT_RULES.split()]
    path = real_data("text/fineweb")
    funnel = select_files(shared_executor, path, *off, "recipe.dedup=null", recipe="fineweb").funnel
    assert funnel.documents_in == 6500
    assert funnel.documents_out >= 0.975 * 6500


def test_token_counts_equal_the_published_ones_where_nothing_was_masked(executor, tmp_path):
    path = real_data("text/fineweb/sample10bt-head-with-metadata.jsonl.zst")
    ours = {
        row["id"]: row for row in exported(executor, select_files(executor, path), tmp_path / "out")
    }
    with open_stream(path, ".zst", path.name) as (stream, _):
        published = [row for _, row in json_lines(stream, path.name)]
    plain = [row for row in published if not any(mask in row["text"] for mask in EMAILS + IPV4S)]
    assert len(plain) > 950
    assert [ours[row["id"]] for row in plain] == plain


def test_a_real_wet_file_is_read_whole(shared_executor):
    corpus = select_files(shared_executor, real_data("wet"), recipe="fineweb")
    assert corpus.funnel.documents_in == 244
    assert corpus.funnel.dropped["language"] > 100
    assert corpus.selections[0].shard.dumps == ("CC-MAIN-2026-12",)
