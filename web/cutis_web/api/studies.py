from typing import List  # noqa: UP035

from apiflask import APIBlueprint
from apiflask.fields import UploadFile
from flask import request
from pydantic import BaseModel, Field

from cutis.errors import CutisError
from cutis.intake.dates import DateOrder
from cutis.schemas.base import Erased
from cutis.schemas.studies import (
    MAX_FILES_A_REQUEST,
    Analysis,
    Archive,
    Manifest,
    NewArchive,
    NewStudy,
    Receipts,
    Refusals,
    SheetReceipt,
    Study,
    StudyPage,
    StudyQuery,
)
from cutis.services import erasure, facts, studies, uploads
from cutis_web.security import access

blueprint = APIBlueprint("studies", __name__)


class UploadForm(BaseModel):
    # APIFlask recognises a list of files only by this spelling.
    files: List[UploadFile] = Field(max_length=MAX_FILES_A_REQUEST)  # noqa: UP006
    paths: str | None = Field(None, description="Repeat it to give each file's path, in place of its file name.")


class PartForm(BaseModel):
    part: UploadFile


class SheetForm(BaseModel):
    sheet: UploadFile
    date_order: DateOrder | None = None


@blueprint.get("/studies")
@blueprint.input(StudyQuery, location="query")
@blueprint.output(StudyPage)
def list_studies(query_data: StudyQuery) -> StudyPage:
    """List studies, newest first"""
    return studies.list_studies(access(), query_data)


@blueprint.post("/studies")
@blueprint.input(NewStudy)
@blueprint.output(Study)
def open_study(json_data: NewStudy) -> Study:
    """Get the study of this name, making it if there is none"""
    return studies.open_study(access(), json_data)


@blueprint.get("/studies/<int:study_id>")
@blueprint.output(Study)
def get_study(study_id: int) -> Study:
    """Get a study's progress"""
    return studies.get_study(access(), study_id)


@blueprint.get("/studies/<int:study_id>/files")
@blueprint.output(Manifest)
def list_files(study_id: int) -> Manifest:
    """List what a study holds, in order to send only the rest"""
    return uploads.manifest(access(), study_id)


@blueprint.post("/studies/<int:study_id>/images")
@blueprint.input(UploadForm, location="files")
@blueprint.output(Receipts)
def upload_images(study_id: int, files_data: UploadForm) -> Receipts:
    """Store images, reference masks or zips, and queue them for analysis

    Safe to repeat. A name that the study already uses for other content is refused as `name taken`.
    """
    files = files_data.files
    names = request.form.getlist("paths") or [file.filename or "" for file in files]
    if len(names) != len(files):
        raise CutisError("Give one of `paths` for each of `files`, or none at all.")
    return uploads.add_files(access(), study_id, zip(names, (file.stream for file in files), strict=True))


@blueprint.post("/studies/<int:study_id>/refusals")
@blueprint.input(Refusals)
@blueprint.output(Receipts)
def record_refusals(study_id: int, json_data: Refusals) -> Receipts:
    """Record files that could not be sent"""
    return uploads.add_refusals(access(), study_id, json_data.refusals)


@blueprint.post("/studies/<int:study_id>/sheet")
@blueprint.input(SheetForm, location="files")
@blueprint.output(SheetReceipt)
def apply_sheet(study_id: int, files_data: SheetForm) -> SheetReceipt:
    """Apply a metadata sheet, whole or not at all"""
    return facts.apply_sheet(access(), study_id, files_data.sheet.read(), files_data.date_order)


@blueprint.post("/studies/<int:study_id>/archives")
@blueprint.input(NewArchive)
@blueprint.output(Archive)
def offer_archive(study_id: int, json_data: NewArchive) -> Archive:
    """Announce a large zip, and learn which of its parts are missing

    Send those, and announce it again. With none missing, a worker unpacks it.
    """
    return uploads.offer_archive(access(), study_id, json_data)


@blueprint.put("/archives/<int:archive_id>/parts/<int:number>")
@blueprint.input(PartForm, location="files")
@blueprint.output({}, status_code=204)
def put_part(archive_id: int, number: int, files_data: PartForm) -> str:
    """Store one part of a zip"""
    uploads.put_part(access(), archive_id, number, files_data.part.read())
    return ""


@blueprint.post("/studies/<int:study_id>/reanalysis")
@blueprint.input(Analysis, location="query")
@blueprint.output(Study)
def reanalyse(study_id: int, query_data: Analysis) -> Study:
    """Analyse a study again as new versions, perhaps with another method; reviewed outlines stay"""
    return studies.reanalyse(access(), study_id, query_data.method)


@blueprint.post("/studies/<int:study_id>/cancellation")
@blueprint.output(Study)
def cancel(study_id: int) -> Study:
    """Stop analysing a study; its files and earlier results stay"""
    return studies.cancel(access(), study_id)


@blueprint.post("/studies/<int:study_id>/retry")
@blueprint.output(Study)
def retry(study_id: int) -> Study:
    """Analyse the files that were cancelled, or set aside after failures"""
    return studies.retry(access(), study_id)


@blueprint.delete("/studies/<int:study_id>")
@blueprint.output(Erased)
def erase_study(study_id: int) -> Erased:
    """Erase a study with all its images, as an administrator"""
    return erasure.erase_study(access(), study_id)
