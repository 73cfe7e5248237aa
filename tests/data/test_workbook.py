"""Which sheet of a workbook is read, and what its cells mean."""

import datetime

import pytest
import xlsxwriter

from driftsieve import DriftsieveWarning, InputError
from driftsieve.data.files import Source

ROWS = [["age", "left", "fee"], *([20 + row, row % 2, row * 1.5] for row in range(40))]
NOTES = [["Field", "Meaning"], ["age", "years"], ["left", "flag"], ["fee", "euros"]]
SUMMARY = [["left", "count"], [0, 20], [1, 20]]


def read(path, **choices):
    return Source(path, "book", ["left"], **choices).whole()


def written(folder, **sheets):
    with xlsxwriter.Workbook(folder / "book.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return folder / "book.xlsx"


@pytest.mark.parametrize("other", [NOTES, SUMMARY, [["Exported on Monday"]]])
def test_the_sheet_with_the_rows_is_read_wherever_it_stands(tmp_path, other, recwarn):
    assert len(read(written(tmp_path, Members=ROWS, Other=other, Empty=[]))) == 40 and not recwarn
    with pytest.warns(DriftsieveWarning, match='from the sheet "Members", not "Other"'):
        assert len(read(written(tmp_path, Other=other, Members=ROWS))) == 40


def test_a_second_sheet_with_the_same_header_is_not_passed_over(tmp_path):
    path = written(tmp_path, March=ROWS, April=ROWS[:3])
    with pytest.raises(InputError, match=r'"March", "April".* --sheet'):
        read(path)
    assert len(read(path, sheet="April")) == 2


def test_durations_are_durations_and_a_merged_cell_stands_in_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range(1, 1, 2, 2, "A title")
        sheet.write_row(3, 1, ["took", "left"])
        sheet.write_column(4, 1, [0.0625, 1.25, 0, 0.5], book.add_format({"num_format": "[h]:mm"}))
        sheet.merge_range(4, 2, 6, 2, "yes")
    table = read(tmp_path / "book.xlsx")
    assert table.columns["took"].to_list() == [datetime.timedelta(hours=hours) for hours in (1.5, 30, 0, 12)]
    assert table.labels("left") == ["yes", "yes", "yes", None] and table.places.tolist() == [5, 6, 7, 8]
