import csv
import io
import os
import subprocess
import sys
import zipfile
from functools import cache

import numpy as np
from PIL import Image

from benchmarks.running import clean_environment
from cutis.demo import draw_lesion

SIZE = (400, 300)


def encoded(pixels, format="JPEG", **options):
    file = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(file, format, **({"quality": 95} if format == "JPEG" else {}) | options)
    return file.getvalue()


@cache
def lesion_jpeg(seed=0, radius=0.24):
    return encoded(draw_lesion(seed, SIZE, radius)[0])


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows_of(table):
    text = table.decode() if isinstance(table, bytes) else (table / "results.csv").read_text()
    return {row["file"]: row for row in csv.DictReader(io.StringIO(text))}


def mask_of(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("L")) > 0


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return file.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def lesion_mask(seed=0):
    return encoded(draw_lesion(seed, SIZE)[1], "PNG")


def cutis(*arguments, fails=False, **variables):
    done = subprocess.run(
        [sys.executable, "-m", "cutis", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=clean_environment(**{"CUTIS_HOME": os.environ["CUTIS_HOME"]} | variables),
        check=False,
    )
    assert (done.returncode != 0) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr if fails else done.stdout
