"""The pipeline's stages on a chunk: prepare, segment, measure, and measure again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors.numpy import load, save
from sqlalchemy import Connection, Row, delete, select, update

from cutis import pipeline
from cutis.concerns import Concern
from cutis.errors import NotFoundError, RejectedImageError
from cutis.exports.masks import decode_mask
from cutis.exports.pictures import needs_preview, preview_picture
from cutis.features.calibration import DeviceProfile
from cutis.grids import resize_mask, size_of
from cutis.intake.facts import MEASURED_FACTS, Facts
from cutis.intake.pairing import holds_mask, named_as_mask
from cutis.intake.photos import Photo
from cutis.models.runtime import Outputs
from cutis.pipeline import Context, Inputs, Pipeline, Prepared, Result
from cutis.segmentation.outline import Outline
from cutis.services import contents, ledger, models, packs, results
from cutis.services.chunks import Chunk
from cutis.services.ledger import Stage
from cutis.storage.objects import preview_key
from cutis.storage.tables import images, jobs


@dataclass(frozen=True)
class _Begun:
    row: Row[Any]
    method: str
    classifier: str | None
    maker: Pipeline
    prepared: Prepared
    inputs: Inputs


class _Opened:
    """A chunk's originals, decoded and prepared."""

    def __init__(self, chunk: Chunk) -> None:
        self._chunk, self._previewed = chunk, dict[int, str]()
        self._reference_masks: list[int] = []
        versions = models.active_versions(chunk.servers)
        self.images: list[_Begun] = []
        for row, photo in _photos(chunk, self._reference_masks):
            method = versions.get(row.study_method, row.study_method)
            classifier = versions.get(row.in_use, row.in_use) if row.classify else None
            if maker := _pipeline(chunk, method, classifier):
                prepared = pipeline.prepare(photo)
                if needs_preview(photo.size):
                    chunk.servers.objects.put(preview_key(row.clinic_id, row.sha256), preview_picture(photo.pixels))
                    self._previewed[row.id] = row.sha256
                inputs = maker.inputs(photo, prepared, row.classify)
                self.images.append(_Begun(row, method, classifier, maker, prepared, inputs))

    def record(self, connection: Connection, held: set[int]) -> None:
        # An image that was erased meanwhile must not leave its preview behind.
        lost = {sha256: 0 for key, sha256 in self._previewed.items() if key not in held}
        contents.hold(connection, self._chunk.clinic_id, lost, doubtful=True)
        if found := held.intersection(self._reference_masks):
            connection.execute(update(images).where(ledger.among(found)).values(role="mask", duplicate_of=None))
            ledger.compare_again(connection, ledger.among(found))


def prepare(chunk: Chunk) -> None:
    opened, pack = _Opened(chunk), chunk.claim.token
    inputs: dict[int, packs.Arrays] = {}
    working: dict[int, packs.Arrays] = {}
    changes = {}
    for one in opened.images:
        job_id, stage = one.row.job_id, Stage.SEGMENT if one.inputs else Stage.MEASURE
        inputs[job_id] = one.inputs
        working[job_id] = {
            "pixels": one.prepared.working,
            "size": np.array(one.prepared.size),
            "spacing": np.array([one.prepared.dicom_mm_per_pixel or 0.0]),
        }
        changes[job_id] = {"stage": stage, "pack": pack, "method": one.method, "classifier": one.classifier}
    if any(inputs.values()):
        packs.write_pack(chunk.servers, pack, "inputs", inputs)
    if working:
        packs.write_pack(chunk.servers, pack, "working", working)
    with chunk.committing() as (connection, held):
        chunk.advance(connection, changes)
        opened.record(connection, held)


def segment(chunk: Chunk) -> None:
    if (inputs := _unpack(chunk, "inputs")) is None:
        return
    with chunk.servers.database.clinic(chunk.clinic_id) as connection:
        rows = connection.execute(select(*jobs.c["id", "method", "classifier"]).where(chunk.claim.held)).all()
    makers = {row.id: maker for row in rows if (maker := _pipeline(chunk, row.method, row.classifier))}
    outputs = _run_networks(chunk, makers, inputs)
    with chunk.committing() as (connection, _):
        chunk.advance(connection, {key: {"stage": Stage.MEASURE, "outputs": save(one)} for key, one in outputs.items()})


def measure(chunk: Chunk) -> None:
    if (working := _unpack(chunk, "working")) is None:
        return
    found, makers = {}, {}
    for row in chunk.rows():
        arrays = working[row.job_id]
        width, height = arrays["size"].tolist()
        prepared = Prepared((width, height), arrays["pixels"], arrays["spacing"].item() or None)
        if maker := _pipeline(chunk, row.method, row.classifier):
            makers[row.id] = maker
            found[row.id] = maker.finish(prepared, load(row.outputs) if row.outputs else {}, _context(row))
    with chunk.committing() as (connection, held):
        _store(chunk, connection, {key: found[key] for key in held & found.keys()}, makers)
    packs.delete_unused(chunk.servers, {job.pack for job in chunk.claim.jobs if job.pack})


def analyse(chunk: Chunk) -> None:
    """All three stages at once. Where no GPU waits, passing intermediates around would only add a third to the work."""
    opened = _Opened(chunk)
    begun = {one.row.id: one for one in opened.images}
    makers = {key: one.maker for key, one in begun.items()}
    outputs = _run_networks(chunk, makers, {key: one.inputs for key, one in begun.items()})

    def finish(row: Row[Any]) -> Result:
        return makers[row.id].finish(begun[row.id].prepared, outputs[row.id], _context(row))

    found = {key: finish(begun[key].row) for key in outputs}
    with chunk.committing() as (connection, held):
        # A sheet often follows its images at once. Whoever changes a fact locks the job first, so these are final.
        for row in chunk.rows(connection):
            if row.id in found and _context(row) != _context(begun[row.id].row):
                found[row.id] = finish(row)
        opened.record(connection, held)
        _store(chunk, connection, {key: found[key] for key in held & found.keys()}, makers)


def _run_networks(chunk: Chunk, makers: Mapping[int, Pipeline], inputs: Mapping[int, Inputs]) -> dict[int, Outputs]:
    outputs: dict[int, Outputs] = {}
    for analyser in dict.fromkeys(makers.values()):
        keys = [key for key, maker in makers.items() if maker is analyser]
        with chunk.sparing_the_rest():
            outputs |= zip(keys, analyser.segment([inputs[key] for key in keys]), strict=True)
    return outputs


def _store(chunk: Chunk, connection: Connection, found: Mapping[int, Result], makers: Mapping[int, Pipeline]) -> None:
    # Under the images' locks, since a review may have come after the analysis was asked for.
    locked = select(images.c.id, ledger.VOUCHED).where(ledger.among(found)).order_by(images.c.id)
    vouched = {key for key, kept in connection.execute(locked.with_for_update(key_share=True)) if kept}
    redirected = {job.id for job in chunk.claim.jobs if job.image_id in vouched}
    chunk.advance(connection, {key: {"stage": Stage.REMEASURE, "pack": None} for key in redirected})
    # The checks were of the outline that is being dropped. Those of the kept one decide whether an estimate shows.
    estimated = {key: estimate for key in vouched if (estimate := found[key].unchecked_estimate)}
    results.store_estimates(connection, chunk.clinic_id, estimated, makers)
    kept = {key: found[key] for key in sorted(found.keys() - vouched)}
    results.store_outlines(connection, chunk.clinic_id, kept, makers)
    results.store_measurements(connection, chunk.clinic_id, kept)
    connection.execute(delete(jobs).where(chunk.claim.held, jobs.c.image_id.in_(kept)))
    ledger.compare_again(connection, ledger.among(kept))


def remeasure(chunk: Chunk) -> None:
    found: dict[int, Result] = {}
    for row, photo in _photos(chunk):
        prepared = pipeline.prepare(photo)
        mask = resize_mask(decode_mask(row.png), size_of(prepared.working))
        outline = Outline(mask, row.confidence, frozenset(map(Concern, row.concerns)))
        found[row.id] = pipeline.measure(prepared, outline, _context(row))
    with chunk.committing() as (connection, held):
        results.store_measurements(connection, chunk.clinic_id, {key: found[key] for key in sorted(held)})
        connection.execute(delete(jobs).where(chunk.claim.held))
        ledger.compare_again(connection, ledger.among(held))


def _photos(chunk: Chunk, reference_masks: list[int] | None = None) -> Iterator[tuple[Row[Any], Photo]]:
    """One at a time, since a decoded original can be large. Those that cannot be read become rejections."""
    for row in chunk.rows():
        try:
            content = chunk.original(row)
            if reference_masks is not None and named_as_mask(row.file) and holds_mask(content):
                reference_masks.append(row.id)
                continue
            photo = pipeline.read_photo(content)
        except (RejectedImageError, NotFoundError) as error:
            chunk.rejections[row.id] = str(error)
        else:
            del content
            yield row, photo


def _unpack(chunk: Chunk, kind: packs.Kind) -> dict[int, packs.Arrays] | None:
    """None if the intermediates are gone, as after a restore; the jobs then start again from their originals."""
    try:
        return packs.read_packs(chunk.servers, kind, chunk.claim.jobs)
    except NotFoundError:
        with chunk.committing() as (connection, _):
            connection.execute(update(jobs).where(chunk.claim.held).values(ledger.FROM_THE_ORIGINAL))
        return None


def _pipeline(chunk: Chunk, method: str, classifier: str | None) -> Pipeline | None:
    with chunk.sparing_the_rest():
        return models.pipeline_for(chunk.servers, method, classifier)
    return None


def _context(row: Row[Any]) -> Context:
    facts = Facts(**{name: getattr(row, name) for name in MEASURED_FACTS})
    profile = DeviceProfile((row.width, row.height), row.device_scale) if row.device_scale else None
    rejected = row.review == "rejected" or Concern.REJECTED_BEFORE in (row.concerns or ())
    return Context(facts, row.ruler_mm_per_pixel, profile, rejected)
