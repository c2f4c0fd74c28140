"""An outline as a DICOM Segmentation, with a Secondary Capture of the upright photograph for it to refer to."""

import datetime
import io
import re
import warnings
from dataclasses import dataclass
from importlib.metadata import version

import highdicom
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.uid import generate_uid

from cutis.arrays import Mask, Pixels

_VERSION = version("cutis")


@dataclass(frozen=True)
class Subject:
    """Only what the clinic told Cutis. Nothing comes from the original's own header."""

    visit: str
    """Images with the same text share a DICOM study."""
    patient: str | None
    date: datetime.date | None
    mm_per_pixel: float | None
    model: str | None
    """None for an outline that a person drew."""


def dicom_pair(pixels: Pixels, mask: Mask, subject: Subject, secret: str) -> tuple[bytes, bytes]:
    """The image and its segmentation. `secret` keeps the study's UID from telling whose visit it is."""
    with warnings.catch_warnings(action="ignore"):
        image = highdicom.sc.SCImage(
            pixel_array=pixels,
            photometric_interpretation="RGB",
            bits_allocated=8,
            coordinate_system="PATIENT",
            patient_orientation=("L", "F"),
            study_instance_uid=generate_uid(entropy_srcs=[secret, subject.visit]),
            series_instance_uid=generate_uid(),
            sop_instance_uid=generate_uid(),
            series_number=1,
            instance_number=1,
            manufacturer="Cutis",
            patient_id=re.sub(r"[\\\x00-\x1f]", "_", subject.patient or "")[:64],
            study_date=subject.date,
            specific_character_set="ISO_IR 192",
        )
        # A photograph does not say which way the patient lay, and the attribute may be empty.
        image["PatientOrientation"].clear()
        if subject.mm_per_pixel:
            image.PixelSpacing = [f"{subject.mm_per_pixel:.8g}"] * 2
        segmentation = highdicom.seg.Segmentation(
            source_images=[image],
            pixel_array=mask[None],
            segmentation_type="BINARY",
            segment_descriptions=[_description(subject.model)],
            series_instance_uid=generate_uid(),
            sop_instance_uid=generate_uid(),
            series_number=2,
            instance_number=1,
            manufacturer="Cutis",
            manufacturer_model_name="Cutis",
            software_versions=_VERSION,
            device_serial_number="none",
            omit_empty_frames=False,
            specific_character_set="ISO_IR 192",
        )
        return _saved(image), _saved(segmentation)


def _description(model: str | None) -> highdicom.seg.SegmentDescription:
    algorithm = model and highdicom.AlgorithmIdentificationSequence(
        name=model[:64], family=codes.DCM.ArtificialIntelligence, version=_VERSION
    )
    return highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label="Lesion",
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Lesion,
        algorithm_type="AUTOMATIC" if model else "MANUAL",
        algorithm_identification=algorithm or None,
    )


def _saved(dataset: Dataset) -> bytes:
    file = io.BytesIO()
    dataset.save_as(file)
    return file.getvalue()
