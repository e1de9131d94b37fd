import numpy as np

from toldonce.search.vectors import Sketches, nearest, pack, unpack


def unit(rows):
    return (rows / np.linalg.norm(rows, axis=-1, keepdims=True)).astype(np.float32)


def test_int8_keeps_cosines():
    rows = unit(np.random.default_rng(0).normal(size=(20, 100)))
    assert np.abs(unpack(pack(rows)[0], 100) @ rows.T - rows @ rows.T).max() < 0.01


def test_the_quick_scan_of_a_large_partition_finds_near_rows():
    chance = np.random.default_rng(0)
    rows = unit(chance.standard_normal((80_000, 384), np.float32))
    signs = pack(rows)[1]
    sketches = Sketches.empty(384).extended(
        1, range(20_000), [signs[at : at + 192] for at in range(0, len(signs), 192)]
    )
    for row in range(0, 80_000, 4001):
        query = unit(0.6 * rows[row] + 0.8 * unit(chance.normal(size=384)))
        assert nearest([sketches], query, 5, quickly=True)[0] == row // 4
