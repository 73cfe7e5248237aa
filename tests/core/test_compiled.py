import importlib.util
import sys

import numba
import pytest

MODULE = """
from driftsieve.core.compiled import compiled

@compiled
def twice(x):
    return 2 * x

@compiled
def four_times(x):
    return twice(twice(x))
"""


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Loads the function anew, as another process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "loops.py").write_text(MODULE)

    def load():
        spec = importlib.util.spec_from_file_location("loops", tmp_path / "loops.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        monkeypatch.setitem(sys.modules, "loops", module)
        return module.four_times

    return load


def test_a_loop_may_call_another_and_is_compiled_once_for_all_processes(fresh):
    assert fresh()(2) == 8
    again = fresh()
    assert again(3) == 12
    assert again.dispatcher.stats.cache_hits


def test_loops_run_where_no_cache_can_be_written(fresh, tmp_path, monkeypatch):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in a folder's place stops even a user who may write anywhere
    monkeypatch.setenv("XDG_CACHE_HOME", str(blocked))
    monkeypatch.setenv("HOME", str(blocked))
    loop = fresh()
    assert loop(2) == 8
    assert loop.dispatcher.stats.cache_path is None
