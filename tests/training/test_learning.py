import pytest

from benchmarks.paper.ablations import prepare, train


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    prepare(folder := tmp_path_factory.mktemp("order"), unseen=40)
    return folder


def test_merged_banks_keep_an_order_that_first_in_first_out_ones_forget(folder):
    """The two models differ only in the scene banks' rule, so this shows nothing about the rest."""
    assert train(folder, "full", steps=150)["accuracy"] >= 0.9
    assert train(folder, "both-fifo", steps=150)["accuracy"] <= 0.6
