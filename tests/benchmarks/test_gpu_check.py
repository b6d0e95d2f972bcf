"""`make gpu-check` on the CPU: that the script works, and that its checks can fail."""

import pytest
import torch

from benchmarks.gpu_check import __main__ as script
from benchmarks.gpu_check import full_size, small_checks
from hierarq_hf.data.recipes import load_recipe


@pytest.fixture(scope="module")
def vicuna(tmp_path_factory):
    small_checks.write_checkpoints(folder := tmp_path_factory.mktemp("gpu_check"))
    return folder / "checkpoints" / "Vicuna"


def test_every_check_passes_and_it_says_that_there_was_no_gpu(monkeypatch, capsys):
    monkeypatch.setattr(small_checks, "STEPS", 8)
    monkeypatch.setattr(full_size, "TIMED_FRAMES", 16)
    fewer_frames = load_recipe("breakfast", changes=[("num_frames", 18)])
    monkeypatch.setattr(full_size, "load_recipe", lambda _: fewer_frames)
    assert script.main(["--device", "cpu"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("NO GPU")
    assert printed.count("| ok |") == 13 and printed.count("| measured |") == 1


def test_a_device_that_computes_otherwise_fails(vicuna, monkeypatch):
    load_model, scales = small_checks.load_model, iter([1, 1.02])

    def load_scaled(*arguments):
        model = load_model(*arguments)
        model.language_projection.weight.data *= next(scales)
        return model

    monkeypatch.setattr(small_checks, "load_model", load_scaled)
    assert small_checks.equals_cpu(vicuna, "cpu").status == "FAILED"


def test_an_infinite_gradient_fails_though_the_loss_is_finite(vicuna, monkeypatch):
    attend = torch.nn.functional.scaled_dot_product_attention

    def overflowing(query, *arguments, **options):
        if query.requires_grad:
            query.register_hook(lambda gradient: gradient + torch.inf)
        return attend(query, *arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", overflowing)
    status, detail = small_checks.learns(vicuna, "cpu")
    assert status == "FAILED" and detail.startswith("At step 1, the gradient of")


def test_a_crash_is_a_failed_row_and_a_gpu_that_is_too_small_is_none(monkeypatch, capsys):
    def too_large():
        raise torch.OutOfMemoryError

    monkeypatch.setattr(small_checks, "write_checkpoints", lambda _: None)
    monkeypatch.setattr(script, "list_checks", lambda *_: {"a": lambda: 1 / 0, "b": too_large})
    assert script.main([]) == 1
    printed = capsys.readouterr().out
    assert "| a | FAILED | ZeroDivisionError" in printed and "| b | skipped |" in printed


def test_the_full_size_model_has_the_papers_size_in_bfloat16():
    model = full_size.random_model(torch.device("meta"), small=False)
    assert model.num_parameters() == pytest.approx(8.3e9, rel=0.01)
    assert {x.dtype for x in model.parameters()} == {torch.bfloat16}
