"""Memory while a 2 GB zip of camera originals is sent in parts, unpacked, analysed and downloaded.

python -m benchmarks.large_zip [DATA]
"""

import hashlib
import sys
import tempfile
import time
import zipfile
from functools import partial
from itertools import cycle
from pathlib import Path

import httpx

from benchmarks.lesions import DEFAULT_DATA
from benchmarks.running import PeakMemory, Platform
from cutis.client import transfer
from cutis.schemas.studies import PART_BYTES

_ZIP_BYTES = 2 * 2**30


def write_zip(images: list[Path], file: Path) -> None:
    """With a number after each picture's end, so that no copy is a duplicate."""
    with zipfile.ZipFile(file, "w") as archive:
        for number, image in enumerate(cycle(images)):
            archive.writestr(f"{number}.jpg", image.read_bytes() + str(number).encode())
            if file.stat().st_size > _ZIP_BYTES:
                return


def send_in_parts(http: httpx.Client, study_id: int, file: Path) -> None:
    with file.open("rb") as content:
        hashes = [hashlib.sha256(part).hexdigest() for part in iter(partial(content.read, PART_BYTES), b"")]
        announce = partial(http.post, f"/studies/{study_id}/archives", json={"file": file.name, "parts": hashes})
        while (archive := announce().raise_for_status().json())["missing"]:
            for number in archive["missing"]:
                content.seek(number * PART_BYTES)
                part = {"part": content.read(PART_BYTES)}
                http.put(f"/archives/{archive['id']}/parts/{number}", files=part).raise_for_status()


if __name__ == "__main__":
    data = Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA
    with tempfile.TemporaryDirectory() as scratch, Platform(Path(scratch, "home")) as platform:
        write_zip(sorted((data / "originals/images").iterdir()), large := Path(scratch, "large.zip"))
        memory = PeakMemory({name: partial(platform.part, name) for name in ("web", "cpu", "gpu")})
        study, began = platform.client.open_study("Large"), time.monotonic()
        headers = {"Authorization": f"Bearer {platform.token}"}
        with httpx.Client(base_url=f"{platform.url}/api/v1", headers=headers, trust_env=False, timeout=120) as client:
            send_in_parts(client, study.id, large)
        study = transfer.wait(platform.client, study, lambda *_: None)
        transfer.download(platform.client, study, Path(scratch, "out"))
        masks = len(list(Path(scratch, "out/masks").rglob("*.png")))
        print(f"{large.stat().st_size / 2**30:.2f} GB, {study.total:,} files, {masks:,} masks")
        print(f"{time.monotonic() - began:.0f} s; the largest process of each kind, in MB: {memory.finish()}")
