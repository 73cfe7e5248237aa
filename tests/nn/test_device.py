"""PyTorch's global settings can be read and set without a GPU."""

import subprocess
import sys
import threading

import numpy as np
import pytest
import torch

from driftsieve.nn.device import repeatable, seeded

GPU = torch.device("cuda")
REPEATABLE = ["ieee", "ieee", "ieee", False, True, True, False]


def settings():
    cuda, cudnn = torch.backends.cuda, torch.backends.cudnn
    precisions = [part.fp32_precision for part in (cuda.matmul, cudnn.conv, cudnn.rnn)]
    kernels = [torch.are_deterministic_algorithms_enabled(), cuda.flash_sdp_enabled()]
    return [*precisions, cudnn.benchmark, cudnn.deterministic, *kernels]


USERS_CHOICES = [
    "torch.set_float32_matmul_precision('high'); torch.backends.cudnn.benchmark = True",
    "torch.backends.fp32_precision = 'tf32'",
    "torch.backends.cuda.matmul.fp32_precision = 'tf32'; torch.backends.cudnn.conv.fp32_precision = 'ieee'",
]


@pytest.mark.slow
@pytest.mark.parametrize("choice", USERS_CHOICES)
def test_tf32_is_off_within_and_a_users_choice_comes_back_however_it_was_made(choice):
    """In a process of its own, since PyTorch has no way back from some of these choices."""
    check = "before = settings()\nwith repeatable(GPU): assert settings() == REPEATABLE\nassert settings() == before"
    code = f"import runpy\nglobals().update(runpy.run_path({__file__!r}))\n{choice}\n{check}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_settings_hold_until_the_last_of_two_overlapping_users_leaves():
    before = settings()
    first, second = repeatable(GPU), repeatable(GPU)
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert settings() == REPEATABLE
    second.__exit__(None, None, None)
    assert settings() == before != REPEATABLE


def test_a_thread_draws_its_own_numbers_while_another_wants_to_draw():
    def draw(seed, meanwhile=lambda: None):
        with seeded(np.random.default_rng(seed), torch.device("cpu")):
            meanwhile()
            return torch.rand(3)

    entered, drawn = threading.Event(), threading.Event()
    other = threading.Thread(target=draw, args=[1, lambda: (entered.set(), drawn.wait())])
    before = torch.get_rng_state()
    numbers = draw(0, lambda: (other.start(), entered.wait(0.2)))
    drawn.set()
    other.join()
    assert torch.equal(numbers, draw(0))
    assert torch.equal(torch.get_rng_state(), before)
