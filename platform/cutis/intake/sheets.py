"""A metadata sheet: which column is which fact, what its cells mean, and which file each row is about."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic import ValidationError

from cutis.errors import CutisError
from cutis.intake.cells import Table, read_table
from cutis.intake.dates import DateOrder, parse_date, settle_order
from cutis.intake.facts import Facts
from cutis.intake.names import IMAGE_SUFFIXES, clean_name, column_key, split_suffix
from cutis.intake.pairing import named_as_mask

# Where a sheet has two of a fact's titles the earlier wins, and the other is kept as an unknown column.
_TITLES = {
    "file": "file filename filepath path image imagefile imagename imageid isicid imgid photo name",
    "patient": "patient patientid patientnumber patientno mrn",
    "lesion": "lesion lesionid",
    "date": "date visitdate imagedate acquisitiondate capturedate studydate datetaken",
    "age": "age ageapprox ageapproximate ageyears",
    "sex": "sex gender",
    "site": "site bodysite anatomsitegeneral anatomsitegeneralchallenge localization localisation region",
    "diagnosis": "diagnosis dx diagnostic diagnosis3",
    "diagnosis_basis": "diagnosisbasis basis dxtype diagnosisconfirmtype",
    "skin_type": "skintype fitzpatrick fitzpatrickskintype fitspatrick phototype",
    "image_type": "imagetype modality",
    "device": "device camera dermatoscope",
    "mm_per_pixel": "mmperpixel mmperpx mmpx mmpixel millimetresapixel millimetresperpixel millimetersperpixel "
    "pixelspacing pixelspacingmm pixelsizemm",
}
_FACT_OF_TITLE = {title: fact for fact, titles in _TITLES.items() for title in titles.split()}
_NOT_KNOWN = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "unk"}
_CHOICES: dict[str, dict[str, object]] = {
    "sex": {"f": "female", "w": "female", "woman": "female", "m": "male", "man": "male", "x": "other", "o": "other"},
    "skin_type": {numeral: number for number, numeral in enumerate(("i", "ii", "iii", "iv", "v", "vi"), 1)},
    "image_type": dict.fromkeys(("dermoscopy", "dermatoscopic", "dermatoscopy"), "dermoscopic")
    | dict.fromkeys(("phone", "smartphone", "macro", "closeup", "clinicalcloseup", "clinicaloverview"), "clinical")
    | dict.fromkeys(("tbptilecloseup", "tbptileoverview"), "clinical"),
}
_NUMBERS = ("age", "skin_type", "mm_per_pixel")
_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class SheetRow:
    number: int = field(compare=False)
    file: str = field(compare=False)
    facts: Facts
    extras: dict[str, str]
    """The columns that Cutis does not know, by their titles."""


@dataclass(frozen=True)
class Matches:
    rows: dict[str, SheetRow]
    """By file name."""
    unmatched: list[SheetRow]
    """A sheet may well describe more images than a batch holds."""


def read_sheet(content: bytes, date_order: DateOrder | None = None) -> list[SheetRow]:
    """Every row, or an error that names the rows and columns at fault."""
    table = read_table(content, _header_score, "The sheet has no column that names the image. Title one `file`.")
    columns = _known_columns(table.header)
    if "date" in columns:
        date_order = date_order or settle_order(cells[columns["date"]] for _, cells in table.rows)
    rows, problems = [], []
    for number, cells in table.rows:
        try:
            rows.append(_read_row(table, number, cells, columns, date_order))
        except CutisError as error:
            problems.append(str(error))
    _refuse(problems)
    return rows


def _header_score(cells: list[str]) -> int:
    facts = {_FACT_OF_TITLE[key] for key in map(column_key, cells) if key in _FACT_OF_TITLE}
    return len(facts) + (len(cells) > 1) if "file" in facts else 0


def _known_columns(header: list[str]) -> dict[str, int]:
    keys = [column_key(title) for title in header]
    if repeated := [title for index, title in enumerate(header) if keys[index] and keys[index] in keys[:index]]:
        raise CutisError(f"The sheet has two columns titled {repeated[0]}. Rename or remove one.")
    return {fact: keys.index(title) for title, fact in reversed(_FACT_OF_TITLE.items()) if title in keys}


def _read_row(
    table: Table, number: int, cells: list[str], columns: dict[str, int], order: DateOrder | None
) -> SheetRow:
    def problem(fact: str, what: str) -> CutisError:
        return CutisError(f'Row {number}, column {table.header[columns[fact]]}: "{cells[columns[fact]][:60]}" {what}.')

    given = {fact: cells[index] for fact, index in columns.items() if cells[index].casefold() not in _NOT_KNOWN}
    if not given.pop("file", None):
        raise problem("file", "names no file")
    values = {fact: _value(fact, text) for fact, text in given.items()}
    if "date" in given:
        try:
            values["date"] = parse_date(given["date"], order)
        except ValueError as error:
            raise problem("date", str(error)) from error
    try:
        facts = Facts.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        raise problem(str(first["loc"][0]), f"is not valid: {first['msg'].lower()}") from error
    unknown = (index for index, text in enumerate(cells) if text and index not in columns.values())
    extras = {table.header[index] or f"column {index + 1}": cells[index] for index in unknown}
    return SheetRow(number, cells[columns["file"]], facts, extras)


def _value(fact: str, text: str) -> object:
    key = column_key(text).removeprefix("type")
    if key in _CHOICES.get(fact, {}):
        return _CHOICES[fact][key]
    if fact in _NUMBERS:
        # None of these numbers reaches a thousand, so a comma can only be a decimal one.
        return text.casefold().removeprefix("type").removesuffix("mm").strip().replace(",", ".")
    return key if fact in _CHOICES else text


def match_rows(rows: list[SheetRow], names: Iterable[str]) -> Matches:
    """A row may give a file's whole path or the end of it, in any letter case, with or without the extension."""
    exact = set(names)
    by_ending: defaultdict[str, list[str]] = defaultdict(list)
    for name in sorted(exact):
        stem, suffix = split_suffix(name)
        for spelling in (name, stem) if suffix.lower() in IMAGE_SUFFIXES else (name,):
            for ending in _endings(spelling):
                by_ending[ending].append(name)
    whole = {name.casefold() for name in exact}

    matches, problems = Matches({}, []), []
    outer_folders: dict[str, SheetRow] = {}
    for row in rows:
        wanted = clean_name(row.file)
        # A row may also give more folders than the batch has, such as C:/photos/a.jpg for a.jpg.
        ending = next((e for e in _endings(wanted) if e in whole), "")
        found = [wanted] if wanted in exact else by_ending.get(wanted.casefold()) or by_ending.get(ending)
        if found and len(found) > 1:
            found = [name for name in found if not named_as_mask(name)] or found
        if found and wanted.casefold() not in by_ending:
            outer_folders.setdefault(wanted.casefold().removesuffix(ending), row)
        if not found:
            matches.unmatched.append(row)
        elif len(found) > 1:
            problems.append(f'Row {row.number}: "{row.file}" could be {found[0]} or {found[1]}. Give its whole path.')
        elif (earlier := matches.rows.setdefault(found[0], row)) != row:
            problems.append(f"Rows {earlier.number} and {row.number} say different things about {found[0]}.")
    if len(outer_folders) > 1:
        # Cameras reuse names, so a file of another folder may be another patient's.
        first, second, *_ = outer_folders.values()
        problems.append(
            f'Rows {first.number} and {second.number} name files in different folders, "{first.file}" and '
            f'"{second.file}", which this batch does not have. Send the folder that holds both.'
        )
    if not matches.rows and not problems:
        problems.append("No row of the sheet names a file of this batch.")
    _refuse(problems)
    return matches


def _endings(path: str) -> list[str]:
    parts = path.casefold().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _refuse(problems: list[str]) -> None:
    if problems:
        more = [f"There are {len(problems) - _PROBLEMS_SHOWN} more problems."] * (len(problems) > _PROBLEMS_SHOWN)
        raise CutisError("\n".join(["Nothing in the sheet was applied.", *problems[:_PROBLEMS_SHOWN], *more]))
