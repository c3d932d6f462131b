"""A file is replaced whole, whoever else writes it."""

from pathlib import Path

from howsure.io.exports import without_formula_escapes
from howsure.io.table_reader import read_table
from howsure.io.writing import replacing, write_table


def test_two_writers_of_one_file_do_not_mix_their_bytes():
    path = Path("out/table.csv")
    with replacing(path) as first:
        first.write(b"first")
        with replacing(path) as second:
            second.write(b"the second")
        assert path.read_bytes() == b"the second"
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"first", [path])


def test_a_text_that_looks_guarded_comes_back_from_a_csv_as_it_was():
    cells = ["=1", "'=1", "''+a", "'-5", "-5", "'tis", "' @x"]
    write_table(Path("t.csv"), [{"item": at, "text": cell} for at, cell in enumerate(cells)])
    assert without_formula_escapes(read_table("t.csv")).values("text") == cells
