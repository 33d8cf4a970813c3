"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import gzip
import io
import json
import sqlite3
import uuid
from contextlib import closing
from datetime import date

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from lender_ops import Refused
from lender_ops.intake import delimited
from tests.helpers import day, held

HEADER = "application_id,applied_at,amount,dti,purpose\n"
BODY = '007,2025-01-15,1200.5,21.5,"car, used"\n008,2025-02-03,15000,,NA\n009,2025-03-25,300,0.125,café\n'
CLEAN = HEADER + BODY
EXPECTED = {
    "applications": {
        "007": {"applied_on": day("2025-01-15"), "amount": 120050, "dti": 21.5, "purpose": "car, used"},
        "008": {"applied_on": day("2025-02-03"), "amount": 1500000, "purpose": "NA"},
        "009": {"applied_on": day("2025-03-25"), "amount": 30000, "dti": 0.125, "purpose": "café"},
    }
}
TYPED = pd.read_csv(io.StringIO(CLEAN), dtype={"application_id": str}, keep_default_na=False, na_values={"dti": ""})


def rewritten(**dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


@pytest.fixture
def load(lender, tmp_path):
    def load(content, name="loans.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return lender.import_data(tmp_path / name, **options)

    return load


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "tabs": rewritten(delimiter="\t"),
    "pipes": rewritten(delimiter="|"),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "decimal commas": rewritten(delimiter=";").replace(".", ",").replace("15000", "15.000").replace("1200", "1.200"),
    "header as words": " Application ID ,APPLIED AT,Amount,DTI , Purpose\n" + BODY,
    "spaces after separators": rewritten(delimiter="|", quoting=csv.QUOTE_ALL).replace("|", ", "),
    "title": "Loan tape, March\nStatus:,final\n\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "empty rows": HEADER + "\n,,,,\n   \n" + BODY + "\n,,,,\n\n",
    "total": CLEAN + "Total,,16500.5,,\n",
    "footers": CLEAN + "\nGrand total,,16500.5\n3 rows\nGenerated on 2025-04-01 by the loan system\nEnd of report",
    "subtotals": HEADER
    + BODY.replace("008", "North Total,,1200.5,,\n008")
    + "Total (3 loans),,16500.5,,\nAverage,,5500,7,\n",
    "page breaks": HEADER + BODY.replace("008", "Page 1 of 2\nLoan tape for March\nPrinted:,2025-04-01\n008"),
    "rule under the header": HEADER + "---,---,---,---,---\n" + BODY + "\n(3 rows affected)\n",
    "ids guarded for Excel": HEADER + BODY.replace("007", '="007"').replace("008", "'008"),
    "repeated header": HEADER + BODY.replace("008", HEADER + "008"),
    "separator after each row": HEADER + BODY.replace("\n", ",\n"),
    "separator after the header": HEADER.replace("\n", ",\n") + BODY,
    "repeated header, spelt another way": HEADER + BODY.replace("008", HEADER.replace("_", " ").title() + "008"),
    "pasted from a page": HEADER
    + BODY.replace("007", "007\u200b").replace(", ", ",\u00a0").replace(",300", ",\u202a300"),
    "DOS end of file": CLEAN + "\x1a",
    "repeated row": CLEAN + "008,2025-02-03,15000,,NA\n",
}


@pytest.mark.parametrize("block", [12_000_000, 30], ids=["whole", "in blocks"])
@pytest.mark.parametrize("name", SAVED)
def test_text_files_as_people_save_them(lender, load, monkeypatch, name, block):
    monkeypatch.setattr(delimited, "CHARACTERS_A_PIECE", block)
    result = load(SAVED[name])
    assert held(lender) == EXPECTED
    assert len(result.warnings) == (name == "no last line break")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "010,2025-0", "cut off in the middle of row 5, which has 2 of 5 values"),
        ("name,application_id,amount\nJo,A,1\nA Corner Sho", "cut off in the middle of row 3"),
        ("application_id,amount,Amount\n1,2,3\n", "2 columns named 'amount'"),
        (CLEAN + "NULL,2025-04-01,5,1,car\n", "needs an id"),
        (CLEAN + "01", "cut off in the middle of row 5"),
        (CLEAN + '010,2025-04-01,5,1,"car, us', "row 5: a quotation mark opens and is never closed"),
        (HEADER + '1,,,,"car\n2,,,,car\n3,,,,car\n', "row 2: a quotation mark"),
        (HEADER + '1,,,,"car\n2,,,,car\n3,,,,car"\n', "row 2: a quotation mark"),
        (HEADER + "1,2025-01-01,1,200,5,car\n" + BODY, "row 2, the row does not have the header's 5 values"),
        (CLEAN.encode("cp1252"), "not in the utf-8 encoding.*--encoding"),
        (CLEAN.encode("utf-16"), "not in the utf-8 encoding.*utf-16"),
        ("", "is empty"),
        (HEADER, "no rows"),
        ("a,b\n1,2\n", "no column that we know how to read.*'a', 'b'"),
        ("application_id,amount,amount\n1,2,3\n", "2 columns named 'amount'"),
        ("application_id;amount\n1;1,200\n", "ambiguous.*decimal"),
        ("application_id,amount\n1,1.200\n2,15.000\n", "ambiguous.*decimal"),
        ("Title\n\n" + HEADER + "\n" + BODY + "010,soon,5,1,car\n", r"loans.csv, row 8, column 'applied_at': 'soon'"),
        (CLEAN + ",2025-04-01,5,1,car\n", "row 5, column 'application_id': the empty cell needs an id"),
        (CLEAN + "007,,99,,\n", r"row 2, column 'amount': '1200.5' conflicts.*'007', rows 2, 5"),
        ("application_id;amount;rate\n1;1.200;0.05\n", "'1.200' is ambiguous"),
        ("application_id,amount\n" + "1,900\n" * 2_001 + "2,1.200\n", "'1.200' is ambiguous"),
        (CLEAN + "amount,application_id\n5,010\n", "row 5 is another header"),
        ("".join(sorted(CLEAN.splitlines(True))) + "b1,2025-04-01,5,1,car\n", "row 3 looks like data.*header in row 4"),
    ],
    ids=lambda value: value[-25:] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_trusted_names_the_cause(lender, load, content, cause):
    with pytest.raises(Refused, match=cause):
        load(content)
    assert held(lender) == {}


@pytest.mark.parametrize("last", ['"Page, Ann",B,,', "Total Wine,B7,5,", "created,B,,", ",RUN-25-2,5,", ",TOTAL-7,5,"])
def test_a_real_last_row_is_not_taken_for_a_footer(load, last):
    result = load(f"name,application_id,amount,score\nJo,A,1,700\n{last}\n")
    assert (result.rows, result.skipped_rows) == (2, ())


def test_parquet_with_uuids_periods_and_durations(lender, load):
    key, content = uuid.UUID(int=2**127), io.BytesIO()
    table = pa.Table.from_pandas(
        pd.DataFrame({"as_of": [pd.Period("2025-02")], "days_past_due": [pd.Timedelta(days=30)]})
    )
    pq.write_table(table.append_column("application_id", pa.array([key.bytes], pa.uuid())), content)
    load(content.getvalue(), "loans.parquet")
    assert held(lender)["performance"] == {(str(key), day("2025-02-28")): {"days_past_due": 30}}


def test_a_value_with_line_breaks_may_span_blocks(lender, load, monkeypatch):
    monkeypatch.setattr(delimited, "CHARACTERS_A_PIECE", 5)
    load('application_id,purpose,amount\n1,"one\ntwo\nthree",5\n2,car,6\n')
    assert held(lender)["applications"]["1"] == {"purpose": "one\ntwo\nthree", "amount": 500}


def test_a_named_encoding(lender, load):
    load(CLEAN.encode("utf-16"), encoding="utf-16")
    assert load(CLEAN.encode("cp1252"), map={"file": {"encoding": "cp1252"}}).already_imported
    assert held(lender) == EXPECTED


def test_a_utf8_file_is_not_read_in_the_maps_other_encoding(load):
    with pytest.raises(Refused, match="marked as UTF-8"):
        load(CLEAN.encode("utf-8-sig"), encoding="cp1252")


def test_gzip_whole_and_cut(lender, load):
    packed = gzip.compress(CLEAN.encode())
    with pytest.raises(Refused, match="cut off"):
        load(packed[:-12], "loans.csv.gz")
    load(packed, "LOANS.CSV.GZ")
    assert held(lender) == EXPECTED


def test_parquet_whole_and_cut(lender, load):
    content = TYPED.astype({"applied_at": "datetime64[ns]", "purpose": "category", "dti": "float32"}).to_parquet()
    with pytest.raises(Refused, match="cut off"):
        load(content[:-20], "loans.parquet")
    load(content, "loans.parquet")
    assert held(lender) == EXPECTED


def test_json_lines_whole_and_cut(lender, load):
    records = json.loads(TYPED.to_json(orient="records"))
    records[0]["features"] = {"dti": records[0].pop("dti")}
    records[1]["Amount"] = f"{records[1].pop('amount'):,}"
    content = "\n\n".join(map(json.dumps, records))
    with pytest.raises(Refused, match="line 5 is cut off"):
        load(content[:-9], "loans.jsonl")
    load(content, "loans.jsonl")
    assert held(lender) == EXPECTED


@pytest.mark.parametrize("keys", ['"dti": 1, "dti": 2', '"dti": 1, "features": {"dti": 2}'])
def test_a_key_with_two_values_is_refused(load, keys):
    with pytest.raises(Refused, match="line 1 gives 'dti' twice"):
        load(f'{{"application_id": "A", {keys}}}', "loans.jsonl")


def test_a_map_tells_two_like_keys_apart(lender, load):
    load('{"_id": "x", "id": "A", "dti": 1, "n": 1, "n": 2}', "loans.jsonl", map={"columns": {"application_id": "id"}})
    assert held(lender) == {"applications": {"A": {"dti": 1}}}


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


SHEET = [
    ["Loan tape"],
    [],
    [None, *HEADER.strip().split(",")],
    [None, "007", date(2025, 1, 15), 1200.5, 21.5, "car, used"],
    [None, "008", "2025-02-03", "$15,000", None, "NA"],
    [None, "009", date(2025, 3, 25), 300, 0.125, "café"],
    [None, "Total", None, 16500.5],
]


def test_a_workbook_with_a_title_a_total_and_a_sheet_of_notes(lender, load):
    load(workbook(Notes=[["Read me", "please"]], Loans=SHEET), "loans.xlsx")
    assert held(lender) == EXPECTED


def test_a_formula_error_in_a_workbook_is_not_a_blank(load):
    with pytest.raises(Refused, match="row 2, column 'amount': '#DIV/0!' is not a number"):
        load(workbook(Loans=[["application_id", "amount"], ["A", "#DIV/0!"]]), "loans.xlsx")


def test_rows_keep_their_numbers_under_empty_ones(load):
    with pytest.raises(Refused, match="row 5, column 'amount'"):
        load(workbook(Loans=[[], [], [None, "application_id", "amount"], [], [None, "A", "x"]]), "loans.xlsx")


def test_a_workbooks_typed_numbers_stand_beside_text_with_decimal_commas(lender, load):
    load(workbook(Loans=[["application_id", "dti"], ["A", 21.125], ["B", "1.200,5"], ["C", "1.200"]]), "loans.xlsx")
    assert [each["dti"] for each in held(lender)["applications"].values()] == [21.125, 1200.5, 1200]


def test_a_formula_that_was_never_calculated_warns_an_import_and_stops_a_batch(lender, load, tmp_path):
    header = ["application_id", "amount", "score", "identity", "affordability", "knockout"]
    (warning,) = load(workbook(Loans=[header, ["A", 5, 700, 1, 1, "=1=1"]]), "loans.xlsx").warnings
    assert "never calculated, such as in F2" in warning
    with pytest.raises(Refused, match="never calculated"):
        lender.decide_all(tmp_path / "loans.xlsx")


def test_a_failed_check_is_not_hidden_by_another_of_its_name(lender, tmp_path):
    path = tmp_path / "batch.csv"
    path.write_text("application_id,amount,score,identity,affordability,check_bank,bank_check\nA,5,700,y,y,n,y\n")
    with pytest.raises(Refused, match="one column 'bank'"):
        lender.decide_all(path)


def test_a_workbook_with_two_tables_needs_a_sheet(lender, load):
    with pytest.raises(Refused, match=r"several sheets: March, April.*--sheet"):
        load(workbook(March=SHEET, April=SHEET), "loans.xlsx")
    assert load(workbook(March=SHEET, April=SHEET), "loans.xlsx", sheet="april").added == 3


@pytest.fixture
def source_url(tmp_path, database_url):
    url = database_url or f"sqlite:///{tmp_path / 'theirs.db'}"
    TYPED.to_sql("loans", sa.create_engine(url, poolclass=sa.NullPool), index=False)
    return url


def test_a_query_imports_and_cannot_write(lender, source_url):
    with pytest.raises(Refused, match=r"read-?only|syntax"):
        lender.import_query(source_url, "DELETE FROM loans RETURNING *")
    lender.import_query(source_url, "SELECT * FROM loans WHERE application_id LIKE '00%'")
    assert held(lender) == EXPECTED


def test_a_query_that_returns_to_an_old_value_restates_it(lender, tmp_path):
    with closing(sqlite3.connect(tmp_path / "theirs.db")) as theirs:
        theirs.execute("CREATE TABLE t (x)")
    url = f"sqlite:///{tmp_path / 'theirs.db'}"
    added = [lender.import_query(url, f"SELECT 'A' application_id, {v} amount").added for v in (1, 2, 1, 1)]
    assert added == [1, 1, 1, 0]
    with pytest.raises(Refused, match="no database file"):
        lender.import_query(f"{url}.missing", "SELECT 1")
