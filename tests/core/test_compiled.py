import importlib.util
import sys

import numba
import pytest

MODULE = "from driftsieve.core.compiled import compiled\n\n@compiled\ndef twice(x):\n    return 2 * x\n"
DAMAGE = {
    "emptied": lambda path: path.write_bytes(b""),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "overwritten": lambda path: path.write_bytes(path.read_bytes()[:99] + bytes(300) + path.read_bytes()[399:]),
    "unwritable": lambda path: (path.unlink(), path.mkdir()),
}


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    """Loads the function anew, as another process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "loops.py").write_text(MODULE)

    def load():
        spec = importlib.util.spec_from_file_location("loops", tmp_path / "loops.py")
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        monkeypatch.setitem(sys.modules, "loops", module)
        return module.twice

    return load


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_is_passed_over_and_mended_if_it_can_be(fresh, tmp_path, damage, suffix):
    assert fresh()(2) == 4
    (file,) = tmp_path.rglob(f"*.{suffix}")
    DAMAGE[damage](file)
    assert fresh()(3) == 6
    assert (again := fresh())(4) == 8 and bool(again.dispatcher.stats.cache_hits) == (damage != "unwritable")
