"""Masks as COCO JSON. They are run-length encoded, since polygons would not give the same pixels back."""

import json
import tempfile
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from cutis.arrays import Mask


def coco_chunks(masks: Iterable[tuple[int, str, Mask]]) -> Iterator[bytes]:
    """From each image's id, name and full-size mask. An empty mask gets no annotation."""
    head = {"info": {"description": "Lesion outlines from Cutis"}, "categories": [{"id": 1, "name": "lesion"}]}
    yield json.dumps(head)[:-1].encode() + b', "images": ['
    with tempfile.TemporaryFile() as annotations:
        for number, (image_id, name, mask) in enumerate(masks):
            image = {"id": image_id, "file_name": name, "height": mask.shape[0], "width": mask.shape[1]}
            yield b",\n" * (number > 0) + json.dumps(image).encode()
            if mask.any():
                annotations.write(b",\n" * (annotations.tell() > 0) + json.dumps(_annotation(image_id, mask)).encode())
        yield b'], "annotations": ['
        annotations.seek(0)
        yield from iter(lambda: annotations.read(2**16), b"")
    yield b"]}\n"


def _annotation(image_id: int, mask: Mask) -> dict[str, object]:
    by_column = cv2.transpose(mask.view(np.uint8)).ravel()
    changes = np.flatnonzero(by_column[1:] != by_column[:-1]) + 1
    # The first run is background, even if its length is 0.
    counts = [0] * int(by_column[0]) + np.diff(changes, prepend=0, append=mask.size).tolist()
    return {
        "id": image_id,
        "image_id": image_id,
        "category_id": 1,
        "iscrowd": 0,
        "area": sum(counts[1::2]),
        "bbox": cv2.boundingRect(mask.view(np.uint8)),
        "segmentation": {"size": mask.shape, "counts": counts},
    }
