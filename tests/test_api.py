import pytest

import fineweb_lab
from tests.support import small_corpus


def test_signals_come_as_a_frame_with_the_reason_for_each_document(command, store, tmp_path):
    small_corpus(tmp_path / "in.jsonl")
    given = ("source=files", "source.path=in.jsonl", "recipe=raw", f"workdir={store.root}")
    rule = "recipe.rules.short_line_ratio.threshold=0.67"
    frame = fineweb_lab.load_signals(["short_line_ratio", "digit_ratio"], *given, rule)
    assert (frame.dropped_by == "short_line_ratio").tolist() == (
        frame.short_line_ratio >= 0.67
    ).tolist()
    assert frame[frame.digit_ratio > 0.1].id.tolist() == [str(n) for n in range(0, 60, 3)]
    assert (
        frame[frame.dropped_by.isna()].token_count.sum()
        == command("build", *given, rule).tokens_out
    )
    assert 10 < len(fineweb_lab.load_signals(["word_count"], *given, documents=25)) < 40
    with pytest.raises(fineweb_lab.LabError, match="Did you mean 'word_count'"):
        fineweb_lab.load_signals(["words_count"], *given)


@pytest.mark.parametrize("load", [fineweb_lab.load_results, fineweb_lab.load_item_scores])
def test_a_folder_without_results_says_what_to_run(load, tmp_path):
    with pytest.raises(fineweb_lab.LabError, match=r"Run .* first"):
        load(tmp_path)
