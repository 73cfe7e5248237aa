"""Category codes, n-grams and sparse matrices."""

import mmh3
import numpy as np
import pytest
from scipy import sparse

from driftsieve import InputError
from driftsieve.core.batch import CODE_PRIME, TERM_SLOTS
from driftsieve.data.frames import as_table
from driftsieve.encoders.media import MediaChoices
from driftsieve.encoders.ngrams import hashed_ngrams
from driftsieve.encoders.table import TableEncoder


def encode(encoder, data, learn=True):
    table = as_table(data)
    if learn:
        encoder.infer(table, {}, MediaChoices())
        encoder.adapt(encoder.parse(table))
    return encoder.encode_all(encoder.parse(table))


def test_categories_and_many_whole_numbers_have_codes_and_measurements_have_none():
    encoder, rows = TableEncoder(with_sparse=True), np.arange(40)
    columns = {"shop": rows * 1000, "city": ["Oslo", " OSLO", "Lyon", None] * 10, "size": rows / 3, "few": rows % 3}
    codes = encode(encoder, columns).sparse.codes
    assert encoder.coded == ["city", "shop"]
    assert codes[:4, 0].tolist() == [mmh3.hash(city, 0, False) % CODE_PRIME for city in ("oslo", "oslo", "lyon", "")]
    assert codes[:, 1].tolist() == (rows * 1000 % CODE_PRIME).tolist()


def test_coded_columns_are_only_appended_and_survive_storage():
    encoder, restored = TableEncoder(with_sparse=True), TableEncoder(with_sparse=True)
    encode(encoder, {"a": np.arange(40) % 3, "b": np.arange(40)})
    later = encode(encoder, columns := {"a": np.arange(40), "b": np.arange(40) / 2})
    restored.restore(encoder.state())
    assert restored.coded == ["b", "a"]
    assert np.array_equal(encode(restored, columns, learn=False).sparse.codes, later.sparse.codes)


@pytest.mark.parametrize(
    ("text", "grams"),
    [
        ("Go, GO on", {" go ", " on ", "go go", "go on"}),
        ("late", {" late ", " lat", "late", "ate "}),
        ("好吃", {" 好吃 ", " ", "好", "吃", " 好", "好吃", "吃 "}),
    ],
)
def test_a_text_is_its_words_pairs_and_letter_groups_at_unit_length(text, grams):
    row = hashed_ngrams([text])
    assert set(row.indices) == {mmh3.hash(gram) % TERM_SLOTS for gram in grams}
    assert row.data == pytest.approx(len(grams) ** -0.5)


def test_n_grams_reach_the_end_of_a_long_text_and_an_empty_one_has_none():
    rows = hashed_ngrams(["word " * 5000 + "last", None, ""])
    assert mmh3.hash(" last ") % TERM_SLOTS in rows.indices and np.diff(rows.indptr)[1:].tolist() == [0, 0]


def test_a_wide_matrix_gives_scaled_terms_and_a_few_dense_sums():
    matrix = sparse.csr_array(([2.0, 2.0, 6.0], ([0, 1, 1], [5, 5, 2999])), (2, 3000))
    encoder = TableEncoder(with_sparse=True)
    rows = encode(encoder, matrix)
    scaled = np.arcsinh([1, 1, 3])
    expected = scaled / np.sqrt((scaled**2).sum() / 2)
    assert rows.sparse.terms.indices.tolist() == [5, 5, 2999] and rows.sparse.terms.data == pytest.approx(expected)
    assert rows.x.shape == (2, 256) and abs(rows.x[rows.x != 0]) == pytest.approx(16 * expected)
    assert np.array_equal(encode(encoder, matrix.toarray()[1:], learn=False).x, rows.x[1:])
    with pytest.raises(InputError, match="expecting 3000 features"):
        encode(encoder, matrix[:, :2000], learn=False)
