import csv
import datetime
import io
import zipfile

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from cutis.errors import CutisError
from cutis.intake.facts import Facts
from cutis.intake.sheets import match_rows, read_sheet

HEADER = ["file", "patient", "date", "mm_per_pixel", "skin_type", "site", "Note"]
ROW = ["a.jpg", "007", "2024-03-25", "0.012", "V", "Rücken, links", "=1+1"]
FACTS = Facts(patient="007", date=datetime.date(2024, 3, 25), mm_per_pixel=0.012, skin_type=5, site="Rücken, links")


def dates(*texts, order=None):
    sheet = "file;date\n" + "".join(f"{number}.jpg;{text}\n" for number, text in enumerate(texts))
    return [str(row.facts.date) for row in read_sheet(sheet.encode(), order)]


@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    case=st.sampled_from([str.upper, str.title, lambda title: f" {title.replace('_', ' ')} "]),
    above=st.sampled_from([[], [["Monday clinic"], []], [["Image"], ["", "", ""]]]),
    scale=st.sampled_from(["0.012", "0,012", "1.2E-2", "0.012 mm"]),
    date=st.sampled_from(["25.03.2024", "3/25/24", "25 Mar 2024", "2024/03/25", "20240325", "2024-03-25T10:00:00"]),
)
def test_a_sheet_reads_the_same_however_it_was_saved(separator, encoding, ending, case, above, scale, date):
    text = io.StringIO()
    rows = [*above, [*map(case, HEADER[:-1]), "Note"], [], [*ROW[:2], date, scale, *ROW[4:]], [""] * 7]
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    [row] = read_sheet(text.getvalue().encode(encoding))
    assert (row.file, row.facts, row.extras) == ("a.jpg", FACTS, {"Note": "=1+1"})


def test_a_workbook_reads_the_same_and_its_problems_name_its_own_rows():
    def workbook(scale):
        file = io.BytesIO()
        with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy", "strings_to_formulas": False}) as book:
            book.add_worksheet("Read me").write("A1", "See the next sheet")
            sheet = book.add_worksheet()
            sheet.write_row("B3", HEADER)
            sheet.write_row("B4", [*ROW[:2], FACTS.date, scale, 5, *ROW[5:]])
        return file.getvalue()

    assert [row.facts for row in read_sheet(workbook(0.012))] == [FACTS]
    with pytest.raises(CutisError, match="Row 4, column mm_per_pixel"):
        read_sheet(workbook(12))


def test_public_archives_column_names_are_known():
    ham = b"lesion_id,image_id,dx,dx_type,age,sex,localization\nHAM_1,ISIC_1,bkl,histo,80.0,unknown,scalp\n"
    isic = b"isic_id,age_approx,anatom_site_general,image_type,sex\nISIC_1,45,head/neck,clinical: close-up,F\n"
    assert read_sheet(ham)[0].facts == Facts(
        lesion="HAM_1", diagnosis="bkl", diagnosis_basis="histo", age=80, site="scalp"
    )
    assert read_sheet(isic)[0].facts == Facts(age=45, site="head/neck", image_type="clinical", sex="female")


def test_an_ambiguous_date_is_asked_about_unless_its_column_settles_it():
    with pytest.raises(CutisError, match=r"Row 2, column date.*day-first or month-first"):
        dates("01/02/2024")
    assert dates("01/02/2024", order="month-first") == ["2024-01-02"]
    assert dates("01/02/2024", "25/02/2024", "2024-01-02") == ["2024-02-01", "2024-02-25", "2024-01-02"]
    assert dates("01/02/2024", "02/25/2024") == ["2024-01-02", "2024-02-25"]
    with pytest.raises(CutisError, match="day-first or month-first"):
        dates("01/02/2024", "02/25/2024", "25/02/2024")
    with pytest.raises(CutisError, match="not a day-first date"):
        dates("02/25/2024", order="day-first")


@pytest.mark.parametrize("text", ["March 2024", "2024", "45321", "31/02/2024", "soon", "10:30"])
def test_a_date_with_a_missing_or_impossible_part_is_refused(text):
    with pytest.raises(CutisError, match="is not a date"):
        dates(text)


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (b"patient,age\nP1,40\n", "no column that names the image"),
        (b"file,age\na.jpg,40\nb.jpg,old\n", 'Row 3, column age: "old"'),
        (b"file,age\na.jpg,nan1\n", "Row 2, column age"),
        (b"file,Age,AGE\na.jpg,1,2\n", "two columns"),
        (b"file,mm_per_pixel\na.jpg,0,012\n", "Row 2 has more cells"),
        (b'file,site\na.jpg,"back\nb.jpg,arm\n', "quotation mark"),
        (b"file,age\n,40\n", "names no file"),
        (b"file,date\na.jpg,24-03-05\n", "write dates as"),
        (b"file,date\na.jpg,2190-01-01\n", "in the future"),
        (b"file," + b"x" * 4000 + b"\na.jpg,1\n", "title is longer"),
        (b"PK\x03\x04 broken", "damaged"),
    ],
)
def test_a_faulty_sheet_names_its_fault(sheet, message):
    with pytest.raises(CutisError, match=message):
        read_sheet(sheet)


@given(st.binary(max_size=60))
def test_any_bytes_give_rows_or_a_plain_error(junk):
    try:
        assert isinstance(read_sheet(b"file,date,age\n" + junk), list)
    except CutisError:
        return


def test_rows_find_their_files_by_any_sure_spelling():
    sheet = b"file,age\nA.JPG,1\nsub/b,2\nC:\\photos\\c.png,3\nelsewhere.jpg,4\n"
    matches = match_rows(read_sheet(sheet), ["a.jpg", "sub/b.jpg", "other/b.jpg", "c.png"])
    assert {name: row.facts.age for name, row in matches.rows.items()} == {"a.jpg": 1, "sub/b.jpg": 2, "c.png": 3}
    assert [row.file for row in matches.unmatched] == ["elsewhere.jpg"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (b"file,age\nb.jpg,1\n", "could be"),
        (b"file,age\na.jpg,1\na,2\n", "Rows 2 and 3 say different things"),
        (b"file,age\nz.jpg,1\n", "No row"),
        (b"file,age\nanna/a.jpg,1\nbert/one/b.jpg,2\n", "different folders"),
    ],
)
def test_an_unsure_match_is_refused(sheet, message):
    with pytest.raises(CutisError, match=message):
        match_rows(read_sheet(sheet), ["a.jpg", "one/b.jpg", "two/b.jpg"])


def test_a_column_without_a_title_is_kept_and_loses_its_nuls():
    assert read_sheet(b"file,,age\na.jpg,le\x00ft,4\n")[0].extras == {"column 2": "left"}


def test_a_cell_merged_over_rows_holds_for_each_of_them():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("C2:E2", "Monday's clinic")
        sheet.write_row("C4", ["file", "patient"])
        sheet.write_column("C5", ["a", "b", "c"])
        sheet.merge_range("D5:D6", "007")
    assert [row.facts.patient for row in read_sheet(file.getvalue())] == ["007", "007", None]


def open_document(rows_spanned):
    def row(*texts, span=1):
        cell = f'<table:table-cell table:number-rows-spanned="{span}" office:value-type="string">'
        cells = "".join(f"{cell}<text:p>{text}</text:p></table:table-cell>" for text in texts)
        return f"<table:table-row>{cells}</table:table-row>"

    table = f'<table:table table:name="a">{row("file", "patient")}{row("a", "007", span=rows_spanned)}</table:table>'
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        package.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        package.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return file.getvalue()


def test_an_ods_is_read_unless_it_merges_rows():
    assert [row.facts.patient for row in read_sheet(open_document(1))] == ["007"]
    with pytest.raises(CutisError, match="merged over several rows"):
        read_sheet(open_document(2))


def test_a_stray_cell_far_away_is_named_and_not_loaded():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["file", "a"])
        sheet.write("Z1048576", "x")
    with pytest.raises(CutisError, match="column Z, row 1,048,576"):
        read_sheet(file.getvalue())
