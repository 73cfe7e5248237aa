import os

# Tests run side by side, one to a core. This must precede the import of any numerical library.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

from pathlib import Path  # noqa: E402

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402
from support import Outcome, unavailable  # noqa: E402

from driftsieve.cli.app import main  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIFTSIEVE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = Path(os.environ.get("DRIFTSIEVE_DATA") or Path(__file__).parents[2] / "shared" / "data").resolve()
    if not folder.is_dir():
        unavailable(f"the public data sets are not at {folder}; set DRIFTSIEVE_DATA")
    return folder


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. It must exit with the `expect`ed status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, expect=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(*capsys.readouterr())
        assert (stop.value.code or 0) == expect, outcome.err
        return outcome

    return run


@pytest.fixture(scope="session")
def image_encoder(tmp_path_factory):
    """A tiny timm model with random weights, in a folder."""
    import timm
    import torch

    folder = tmp_path_factory.mktemp("image-encoder")
    torch.manual_seed(0)
    timm.models.save_for_hf(timm.create_model("test_resnet", zero_init_last=False), folder, safe_serialization=True)
    return str(folder)


@pytest.fixture(scope="session")
def text_encoder(tmp_path_factory):
    """A tiny BERT with random weights, in a folder."""
    import torch
    from support import WORDS
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("text-encoder")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *(word for words in WORDS.values() for word in words)]
    (folder / "vocab.txt").write_text("\n".join(tokens))
    BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    BertModel(BertConfig(vocab_size=len(tokens), max_position_embeddings=128, **sizes)).save_pretrained(folder)
    return str(folder)
