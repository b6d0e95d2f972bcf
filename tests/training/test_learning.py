import pytest

from benchmarks.ablations import prepare, train


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    prepare(folder := tmp_path_factory.mktemp("order"), unseen=40)
    return folder


def test_the_hierarchy_learns_an_order_that_first_in_first_out_memory_has_forgotten(folder):
    assert train(folder, "full", steps=150)["accuracy"] >= 0.9
    assert train(folder, "both-fifo", steps=150)["accuracy"] <= 0.6
