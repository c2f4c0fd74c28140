"""What a woken worker does: claim a chunk, run one stage of the pipeline on it, and commit it in one transaction."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from safetensors.numpy import load, save
from sqlalchemy import Connection, Row, bindparam, delete, func, select, update

from cutis import pipeline
from cutis.concerns import FAILED_ALONE, Concern
from cutis.errors import NotFoundError, RejectedImageError
from cutis.exports.masks import decode_mask
from cutis.exports.pictures import preview_picture
from cutis.features.calibration import DeviceProfile
from cutis.grids import resize_mask, size_of
from cutis.intake.facts import MEASURED_FACTS, Facts
from cutis.intake.photos import Photo
from cutis.pipeline import Context, Pipeline, Prepared, Result
from cutis.segmentation.outline import Outline
from cutis.services import ledger, packs, results
from cutis.services.access import Servers
from cutis.services.ledger import UNCLAIMED, Claim, Job, Stage
from cutis.services.queues import Queue
from cutis.storage.objects import original_key, preview_key
from cutis.storage.tables import clinics, devices, images, jobs, masks


def work_on_one_chunk(servers: Servers, queue: Queue) -> bool:
    """Whether there was one."""
    loaded_pipeline()  # A worker without its models must fail before it claims anything.
    if not (claim := ledger.claim(servers, queue)):
        return False
    if len(claim.jobs) == ledger.CHUNK:
        # More probably waits, so let an idle process start on it now.
        servers.queues.wake(queue)
    with ledger.leased(servers, claim):
        chunk = _Chunk(servers, claim)
        if claim.jobs[0].failures >= ledger.MOST_FAILURES:
            chunk.give_up()
        else:
            _STEPS[claim.stage](chunk)
    for each in Queue if claim.stage in (Stage.PREPARE, Stage.SEGMENT) else [queue]:
        servers.queues.wake(each)
    return True


@cache
def loaded_pipeline() -> Pipeline:
    return Pipeline()


class _Chunk:
    def __init__(self, servers: Servers, claim: Claim) -> None:
        self.servers, self.claim = servers, claim
        self.rejections: dict[int, str] = {}

    def prepare(self) -> None:
        inputs, working = {}, {}
        for job, row, photo in self._photos():
            prepared = pipeline.prepare(photo)
            self.servers.objects.put(preview_key(self.claim.clinic_id, row.sha256), preview_picture(photo.pixels))
            inputs[job.id] = {"pixels": pipeline.network_input(photo, prepared, loaded_pipeline().card.input_size)}
            working[job.id] = {
                "pixels": prepared.working,
                "size": np.array(prepared.size),
                "spacing": np.array([prepared.dicom_mm_per_pixel or 0.0]),
            }
        if inputs:
            packs.write_pack(self.servers, self.claim.token, "inputs", inputs)
            packs.write_pack(self.servers, self.claim.token, "working", working)
        with self._committing() as (connection, _):
            self._advance(connection, Stage.SEGMENT, pack=self.claim.token)

    def segment(self) -> None:
        if (inputs := self._unpack("inputs")) is None:
            return
        with self.servers.database.clinic(self.claim.clinic_id) as connection:
            classify = connection.scalar(select(clinics.c.classify).where(clinics.c.id == self.claim.clinic_id))
        outputs = loaded_pipeline().segment([arrays["pixels"] for arrays in inputs.values()], bool(classify))
        rows = [{"job": job_id, "outputs": save(arrays)} for job_id, arrays in zip(inputs, outputs, strict=True)]
        with self._committing() as (connection, _):
            connection.execute(update(jobs).where(self.claim.held, jobs.c.id == bindparam("job")), rows)
            self._advance(connection, Stage.MEASURE)

    def measure(self) -> None:
        if (working := self._unpack("working")) is None:
            return
        found = {}
        for row in self._rows().values():
            arrays = working[row.job_id]
            width, height = arrays["size"].tolist()
            prepared = Prepared((width, height), arrays["pixels"], arrays["spacing"].item() or None)
            found[row.id] = loaded_pipeline().finish(prepared, load(row.outputs), _context(row))
        self._finish(found, new_outlines=True)

    def remeasure(self) -> None:
        found = {}
        for _, row, photo in self._photos():
            prepared = pipeline.prepare(photo)
            mask = resize_mask(decode_mask(row.png), size_of(prepared.working))
            outline = Outline(mask, row.confidence, frozenset(map(Concern, row.concerns)))
            found[row.id] = pipeline.measure(prepared, outline, _context(row))
        self._finish(found, new_outlines=False)

    def give_up(self) -> None:
        self.rejections = {job.image_id: FAILED_ALONE for job in self.claim.jobs}
        self._finish({}, new_outlines=False)

    def _rows(self) -> dict[int, Row[Any]]:
        query = (
            select(images, jobs.c.id.label("job_id"), jobs.c.outputs, masks.c.png, masks.c.confidence, masks.c.concerns)
            .add_columns(devices.c.width, devices.c.height, devices.c.mm_per_pixel.label("device_scale"))
            .select_from(jobs)
            .join(images, images.c.id == jobs.c.image_id)
            .outerjoin(masks, (masks.c.image_id == images.c.id) & masks.c.is_current)
            .outerjoin(
                devices,
                (devices.c.clinic_id == images.c.clinic_id)
                & (func.lower(devices.c.name) == func.lower(images.c.device)),
            )
            .where(self.claim.held)
        )
        with self.servers.database.clinic(self.claim.clinic_id) as connection:
            return {row.job_id: row for row in connection.execute(query)}

    def _photos(self) -> Iterator[tuple[Job, Row[Any], Photo]]:
        """One at a time, since a decoded original can be large. Those that cannot be read become rejections."""
        rows = self._rows()
        for job in (job for job in self.claim.jobs if job.id in rows):
            try:
                key = original_key(self.claim.clinic_id, rows[job.id].sha256)
                photo = pipeline.read_photo(self.servers.objects.get(key))
            except (RejectedImageError, NotFoundError) as error:
                self.rejections[job.image_id] = str(error)
            else:
                yield job, rows[job.id], photo

    def _unpack(self, kind: packs.Kind) -> dict[int, packs.Arrays] | None:
        """None if the intermediates are gone, as after a restore; the jobs then start again from their originals."""
        try:
            return packs.read_packs(self.servers, kind, self.claim.jobs)
        except NotFoundError:
            with self._committing() as (connection, _):
                self._advance(connection, Stage.PREPARE, pack=None, outputs=None)
            return None

    @contextmanager
    def _committing(self) -> Iterator[tuple[Connection, set[int]]]:
        """Gives the ids of the images that are still this claim's, and settles the rejected ones."""
        with self.servers.database.clinic(self.claim.clinic_id) as connection:
            held = {job.image_id for job in self.claim.still_held(connection)}
            if rejected := {key: reason for key, reason in self.rejections.items() if key in held}:
                results.store_rejections(connection, rejected)
                connection.execute(delete(jobs).where(jobs.c.image_id.in_(rejected)))
            yield connection, held

    def _advance(self, connection: Connection, stage: Stage, **values: object) -> None:
        connection.execute(
            update(jobs).where(self.claim.held).values(stage=stage, alone=False, failures=0, **UNCLAIMED, **values)
        )

    def _finish(self, found: dict[int, Result], new_outlines: bool) -> None:
        with self._committing() as (connection, held):
            kept = {image_id: result for image_id, result in found.items() if image_id in held}
            if new_outlines:
                results.store_outlines(connection, self.claim.clinic_id, kept, loaded_pipeline())
            results.store_measurements(connection, self.claim.clinic_id, kept)
            connection.execute(delete(jobs).where(self.claim.held))
        packs.delete_unused(self.servers, {job.pack for job in self.claim.jobs if job.pack})


def _context(row: Row[Any]) -> Context:
    facts = Facts(**{name: getattr(row, name) for name in MEASURED_FACTS})
    profile = DeviceProfile((row.width, row.height), row.device_scale) if row.device_scale else None
    return Context(facts, row.ruler_mm_per_pixel, profile)


_STEPS: dict[Stage, Callable[[_Chunk], None]] = {
    Stage.PREPARE: _Chunk.prepare,
    Stage.SEGMENT: _Chunk.segment,
    Stage.MEASURE: _Chunk.measure,
    Stage.REMEASURE: _Chunk.remeasure,
}
