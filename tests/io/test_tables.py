"""A file as users save it gives the result of a clean one, or a message that names the cause."""

import csv
import gzip
import io
import json

import pandas as pd
import pytest
import pyzstd
from hypothesis import given
from hypothesis import strategies as st

import howsure
from howsure import HowsureError
from howsure.io.dates import dates
from howsure.io.files import File
from howsure.io.numbers import numbers
from howsure.io.source_names import distinct_names
from howsure.io.table_reader import read_table
from tests.kit import write

CLEAN = "system,item,score\nold,007,0.5\nold,7,0.25\nold,NA,1\nnew,007,0.75\nnew,7,0.85\nnew,NA,0\n"
ROWS = [{**row, "score": float(row["score"])} for row in csv.DictReader(io.StringIO(CLEAN))]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAVED = {
    "bom.csv": "\ufeff" + CLEAN,
    "crlf.CSV": CLEAN.replace("\n", "\r\n"),
    "mixed.csv": CLEAN.replace("\n", "\r\n", 3).rstrip(),
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "commas.tsv": CLEAN,
    "german.csv": CLEAN.replace(",", ";").replace(".", ","),
    "sep.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "title.csv": "Results, final,\n\nExported by,model\n" + CLEAN,
    "empty-rows.csv": CLEAN.replace("\nnew", "\n\n,,\n  \nnew"),
    "spaces.csv": CLEAN.replace(",", " , ").replace("system", " System").replace("score", "SCORE"),
    "labels.csv": CLEAN.replace("old,7", "Old ,7"),
    "percent.csv": CLEAN.replace("0.85", "85%").replace("0.5", "50 %"),
    "wide-letters.csv": CLEAN.replace("old,7", "ｏｌｄ,7"),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "joined.csv": CLEAN.replace("new,007", "system,item,score\nnew,007"),
    "index.csv": pd.DataFrame(ROWS).to_csv(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.jsonl.zst": pyzstd.compress(LINES.encode()),
    "rows.jsonl": LINES + "\n",
    "lines.json": LINES,
    "array.jsonl": json.dumps(ROWS, indent=1),
    "wrapped.json": json.dumps({"version": 1, "results": ROWS}),
    "columns.json": pd.DataFrame(ROWS).to_json(),
    "split.json": pd.DataFrame(ROWS).to_json(orient="split"),
    "t[1].parquet": pd.DataFrame(ROWS).to_parquet(),
    "t.parquet.gz": gzip.compress(pd.DataFrame(ROWS).to_parquet()),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_form_gives_the_same_result(name):
    found = howsure.compare(write(name, SAVED[name]))
    assert [(e.system, e.value, e.n) for e in found.estimates] == [
        ("old", pytest.approx(1.75 / 3), 3),
        ("new", pytest.approx(1.6 / 3), 3),
    ]
    assert found.to_dict() == howsure.compare(ROWS).to_dict()


def test_a_spreadsheet_with_a_title_and_a_cover_sheet():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Notes": ["read me", "first"]}).to_excel(
            book, sheet_name="cover", index=False
        )
        pd.DataFrame(ROWS).to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
        book.sheets["data"]["A1"] = "March results"
    assert howsure.compare("book.xlsx").to_dict() == howsure.compare(ROWS).to_dict()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "t.csv",
            CLEAN.replace("0.25", "n/a"),
            't.csv line 3: "n/a" in column score is not a number',
        ),
        ("t.csv", CLEAN + "old,7,0.3\n", "line 8.*also on line 3"),
        ("t.csv", CLEAN.replace("old,7,", "old,7,8,"), "line 3 has 4 cells where the header has 3"),
        ("t.csv", CLEAN[:-3], "line 7 has 2 cells"),
        ("t.csv", CLEAN.replace("old,7", 'old,"7'), "line 3: a quote"),
        (
            "t.csv",
            CLEAN.replace("old,7", 'old,"7').replace("new,007", 'new,007"'),
            "line 3: a quote.*closes on line 5",
        ),
        ("t.csv", CLEAN.replace("NA", "é").encode("latin-1"), "line 4: byte 0xe9 is not UTF-8"),
        ("t.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("t.csv", CLEAN.encode("utf-16-le"), "NUL byte"),
        ("t.csv", "item,score\na,1\nb,0\nTotal,1\n", "line 4.*looks like a total"),
        ("t.csv", "item,score,Score\na,1,0\n", "2 columns called score"),
        ("t.csv", 'item,score\na,"1,234"\nb,7\n', "may be 1234 or 1.234"),
        ("t.csv", "item,score\na,85%\nb,90\n", "line 3.*has no %"),
        ("t.csv", "metric,score,n\naccuracy,70,9\naccuracy,60,9\n", "line 3 is a second score"),
        ("t.csv", "", "is empty"),
        ("t.csv", "item,score\n", "no rows"),
        ("t.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot read"),
        ("t.jsonl", LINES + '{"system": \n', "line 7.*not valid JSON"),
        ("t.json", '{"a": 1,\n"a": 0}', 'line 2: the key "a" is given twice'),
        ("t.json", "[" * 100_000, "limit of 100 levels"),
        ("t.jsonl", '{"item": "\\ud800", "score": 1}', "surrogate"),
        ("t.parquet", "no parquet", "as Parquet"),
        ("t.xlsx", "no workbook", "as a spreadsheet"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_ambiguous_or_broken_is_named(name, content, message):
    with pytest.raises(HowsureError, match=message):
        howsure.compare(write(name, content))


def test_a_key_that_is_both_dotted_and_nested_shifts_no_row():
    rows = [{"m.acc": 1, "m": {"acc": 1}}, {"m": {"acc": 0}}, {"other": 1}]
    assert read_table(rows).values("m.acc") == [1, 0, None]
    with pytest.raises(HowsureError, match=r'line 2: the key "m.acc" is given twice'):
        read_table(write("t.jsonl", '{"m.acc": 1}\n{"m.acc": 1, "m": {"acc": 0}}\n'))


def test_an_endless_line_is_refused():
    with pytest.raises(HowsureError, match="line 2 is longer than the limit"):
        howsure.compare(write("t.csv.gz", gzip.compress(b"item,score\n" + b"x" * 40_000_000, 1)))


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
def test_a_saved_frame_pairs_by_its_index(orient):
    frame = pd.DataFrame({"score": [1, 0, 0, 1]}, index=list("wxyz"))
    frame.to_json("a.json", orient=orient)
    frame.loc[list("xwzy")].to_json("b.json", orient=orient)
    (found,) = howsure.compare("a.json", "b.json").comparisons
    (same,) = howsure.compare({"a": [1, 0, 0, 1], "b": [1, 0, 0, 1]}).comparisons
    assert (found.low, found.high) == (same.low, same.high)


@pytest.mark.parametrize("rows", [[["a", 1], ["b"]], [["a", 1, 0]], [1, 0], 3])
def test_rows_must_fit_the_listed_columns(rows):
    with pytest.raises(HowsureError, match="one value for each of its columns"):
        read_table(write("t.json", json.dumps({"columns": ["item", "score"], "data": rows})))


def test_quotes_in_a_tsv():
    assert read_table(write("t.tsv", 'a\tb\n"x\t1\ny\t0\n"z" w\t1\n')).values("a") == [
        '"x',
        "y",
        '"z" w',
    ]
    closed = write("t.tsv", 'a\tb\n"x\t1\ny\t0\nz"\t1\n')
    assert len(read_table(closed, quoting=False)) == 3
    with pytest.raises(HowsureError, match="quote"):
        read_table(closed)


CELL = st.lists(
    st.sampled_from(["a", "b c", ", ", '"', "; ", "\n", "é", "\u2028", "#", "'"]), max_size=6
).map("".join)


@given(st.lists(CELL, min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_what_csv_writes_is_read_back(cells, separator):
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows([("item", "text"), *enumerate(cells)])
    assert read_table(write("t.csv", stream.getvalue()), ["item"]).values("text") == cells


def test_piped_json_may_start_with_a_byte_order_mark():
    piped = File("standard input", LINES.encode("utf-8-sig"))
    assert read_table(piped).values("score") == [0.5, 0.25, 1, 0.75, 0.85, 0]


def test_no_type_is_guessed_from_the_first_rows():
    (found,) = howsure.compare(write("t.csv", "score\n" + "0\n1\n" * 15_000 + "0.5\n")).estimates
    assert (found.value, found.method) == (0.5, "padded Beta")
    labels = write("t.csv", "prediction,reference\nNA,NA\nNone,NA\nyes,yes\n")
    assert howsure.score(labels, metric="accuracy").estimates[0].value == 2 / 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("score\n0,5\n0,75\n", [0.5, 0.75]),
        ('id,score\na,"1,234"\nb,0.5\n', [1234, 0.5]),
        ("id;score\na;1,234\nb;2\n", [1.234, 2]),
        ("id;score\na;1.234,5\nb;1.234\n", [1234.5, 1234]),
        ("id,score\na,−1 200.5\nb,１e-2\nc,TRUE\nd,fail\n", [-1200.5, 0.01, 1, 0]),
    ],
)
def test_numbers(text, expected):
    assert numbers(read_table(write("t.csv", text), ["score"]), "score").tolist() == expected


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-31",
        "2024/3/31",
        "31/03/2024",
        "3/31/24",
        "31.03.2024",
        "31 March 2024",
        "Mar 31, 2024",
        "20240331",
        "45382",
        "1711843200",
        "1711843200000",
        "2024-04-01T01:30:00+02:00",
    ],
)
def test_dates(cell):
    assert dates(read_table({"date": [cell]}), "date").tolist() == ["2024-03-31"]


def test_a_date_is_ambiguous_unless_its_column_settles_it():
    assert dates(
        read_table({"date": ["03/04/2024", "25/04/2024", "May 2024"]}), "date"
    ).tolist() == ["2024-04-03", "2024-04-25", "2024-05"]
    with pytest.raises(HowsureError, match=r'line 3: "03/04/2024".*day first or the month first'):
        howsure.compare(write("t.csv", "date,score\n2024-01-01,1\n03/04/2024,0\n"), by="date")


def test_a_lone_value_among_rows_of_votes_or_ratings_is_refused():
    with pytest.raises(HowsureError, match=r"each vote as \(a, b, winner\)"):
        howsure.rank([("x", "y", "a"), None])
    with pytest.raises(HowsureError, match="differ in length"):
        howsure.agree([[1, 2], 3])


def test_names_are_what_tells_files_apart():
    assert distinct_names(["t/hyp.Online-A.de", "t/hyp.Online-B.de"]) == ["Online-A", "Online-B"]
    assert distinct_names(["a/preds.json", "b/preds.json"]) == ["a", "b"]
    assert distinct_names(["out_gpt-3.5.csv.gz", "out_gpt-3.7.csv"]) == ["gpt-3.5", "gpt-3.7"]
    assert distinct_names(["x/only.tsv"]) == ["only"]
    assert distinct_names([]) == []
