"""A file past a limit is refused before it is parsed, and one within them is read in small pieces."""

import gzip
import io
import zipfile

import pandas as pd
import pytest

from lender_ops import Refused
from lender_ops.intake import source, text_files, workbook_checks
from lender_ops.intake.formats import open_source
from lender_ops.intake.maps import FileOptions
from tests.intake.test_files import workbook

HEADER = "application_id,amount"


@pytest.fixture
def pieces(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(open_source(tmp_path / name, FileOptions(), {"applicationid", "amount"}).pieces())

    return read


@pytest.mark.parametrize("name", ["long.csv", "long.jsonl", "long.parquet", "large.xlsx"])
def test_a_file_past_a_limit_is_refused_and_writes_nothing(lender, tmp_path, monkeypatch, name):
    monkeypatch.setattr(source, "MOST_ROWS", 2)
    monkeypatch.setattr(workbook_checks, "_LARGEST_FILE", 10)
    frame, path = pd.DataFrame({"application_id": ["A", "B", "C"], "amount": [1, 2, 3]}), tmp_path / name
    path.write_text(frame.to_json(orient="records", lines=True) if "json" in name else frame.to_csv(index=False))
    if "parquet" in name:
        frame.to_parquet(path)
    with pytest.raises(Refused, match="the limit"):
        lender.import_data(path)
    assert not lender.imports()


@pytest.mark.parametrize("rows_above", [0, 100])
def test_a_line_may_have_a_million_characters_and_no_more(pieces, rows_above):
    text = f"{HEADER}\n" + "A,1\n" * rows_above + "B," + "1" * 999_998
    assert len(pieces("long.csv", text + "\r\n")[-1].cells[1][-1].as_py()) == 999_998
    with pytest.raises(Refused, match="line of over 1,000,000 characters"):
        pieces("long.csv", text + "1\n")


def test_empty_lines_under_a_wide_header_are_not_laid_out_at_once(pieces):
    assert len(pieces("wide.csv", HEADER + ",x" * 998 + "\n" * 4_500)) > 1


def test_a_gzip_that_expands_hugely(pieces, monkeypatch):
    monkeypatch.setattr(text_files, "_ANY_EXPANSION_UP_TO", 0)
    with pytest.raises(Refused, match="over 300 times its size"):
        pieces("packed.csv.gz", gzip.compress(b"A,1\n" * 100_000))


def test_parquet_with_one_huge_value_repeated(pieces):
    with pytest.raises(Refused, match="rows of over 1,000,000 bytes"):
        pieces("long.parquet", pd.DataFrame({"note": pd.Categorical(["x" * 1_000_001] * 3)}).to_parquet())


def open_document(*rows):
    """Each row is how often it repeats, its leading empty cells, and its values."""
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    blanks = '<table:table-cell table:number-columns-repeated="{}"/>'
    body = "".join(
        f'<table:table-row table:number-rows-repeated="{times}">{blanks.format(skipped) * bool(skipped)}'
        f"{''.join(map(cell.format, values))}{blanks.format(1_000)}</table:table-row>"
        for times, skipped, values in rows
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<sheets><table:table table:name="Loans">{body}</table:table></sheets>')
    return file.getvalue()


def test_an_open_document_is_measured_by_its_values_before_it_is_loaded(pieces, monkeypatch):
    table = (1, 0, ["application_id", "amount"]), (1, 0, ["A", "5"]), (999_997, 0, [])
    assert len(pieces("formatted.ods", open_document(*table))) == 1
    for damaged in ((1, 0, ["<"]), ("many", 0, ["A"])):
        with pytest.raises(Refused, match="cannot be read as a workbook"):
            pieces("damaged.ods", open_document(damaged))
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    with pytest.raises(Refused, match="row 1,000,000 and column 90,"):
        pieces("stray.ods", open_document(*table, (1, 89, ["x"])))


def test_a_workbook_is_measured_before_it_is_loaded(pieces, monkeypatch):
    stray = workbook(Loans=[HEADER.split(","), {"XFD": 1}, *[[]] * 997, ["A"]])
    monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    with pytest.raises(Refused, match="row 1,000 and column 16,384"):
        pieces("stray.xlsx", stray)
    monkeypatch.setattr(workbook_checks, "_LARGEST_PART", 1_000)
    with pytest.raises(Refused, match="unpacks to over"):
        pieces("stray.xlsx", stray)
