"""A file is replaced whole, whoever else writes it."""

from pathlib import Path

from howsure.io.writing import replacing


def test_two_writers_of_one_file_do_not_mix_their_bytes():
    path = Path("out/table.csv")
    with replacing(path) as first:
        first.write(b"first")
        with replacing(path) as second:
            second.write(b"the second")
        assert path.read_bytes() == b"the second"
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"first", [path])
