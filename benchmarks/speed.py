"""Speed against the floor of baselines.py, and the platform against `cutis analyze`, all in one run.

python -m benchmarks.speed [DATA]        (baselines.py lies beside DATA; run it on an idle machine)
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.lesions import DEFAULT_DATA
from cutis import pipeline
from cutis.features.lesion import measure_lesion
from cutis.local.servers import free_ports

CUTIS = (sys.executable, "-m", "cutis")


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float


def timed(*arguments: object, **variables: str) -> Cost:
    """Of the whole command with its start-up, and its child processes' CPU."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([*CUTIS, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, env=os.environ | variables)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def multiplied(images: Path, times: int, folder: Path) -> Path:
    """With a byte added after each picture's end, so that no copy is a duplicate."""
    folder.mkdir()
    for image in images.iterdir():
        for copy in range(times):
            (folder / f"{copy}-{image.name}").write_bytes(image.read_bytes() + bytes([copy]))
    return folder


def features_ms(images: Path) -> float:
    analyser, spent, files = pipeline.Pipeline(), 0.0, sorted(images.iterdir())
    for file in [files[0], *files]:
        working = pipeline.prepare(pipeline.read_photo(file.read_bytes())).working
        mask = analyser.analyze(file.read_bytes()).outline.mask
        started = time.process_time()
        measure_lesion(working, mask)
        spent += time.process_time() - started
    return 1000 * spent / (len(files) + 1)


def against_the_floor(data: Path, scratch: Path) -> None:
    for name, folder in (("768 px", data / "isic2017/validation"), ("originals", data / "originals")):
        floor = json.loads(subprocess.check_output([sys.executable, data.parent / "baselines.py", folder]))["floor"]
        print(f"{name}: floor {floor} ms; features alone {features_ms(folder / 'images') / floor:.2f} floors")
        for batch in (folder / "images", multiplied(folder / "images", 10, scratch / name)):
            count = len(list(batch.iterdir()))
            each = 1000 * timed("analyze", batch, "--out", scratch / "out", "--jobs", 1).cpu / count
            print(f"  analyze of {count}: {each:.1f} ms of CPU an image, {each / floor:.2f} floors")
            shutil.rmtree(scratch / "out")


def through_the_platform(batch: Path, scratch: Path) -> None:
    count, one_image = len(list(batch.iterdir())), next(batch.iterdir())
    alone, together = (timed("analyze", batch, "--out", scratch / "out", "--jobs", jobs).wall for jobs in (1, 2))
    print(f"analyze: {count / together:.0f} images/s on two cores, {alone / together:.2f} times the rate on one")
    print(f"--help: {timed('--help').wall:.2f} s")
    print(f"analyze of one image: {timed('analyze', one_image, '--out', scratch / 'one').wall:.2f} s")

    [port] = free_ports(1)
    own = {name: value for name, value in os.environ.items() if not name.startswith("CUTIS_")}
    own["CUTIS_HOME"] = str(scratch / "home")
    with subprocess.Popen([*CUTIS, "up", "--port", str(port)], env=own, stdout=subprocess.PIPE, text=True) as up:
        try:
            next(line for line in up.stdout or () if "running" in line)
            token = subprocess.check_output([*CUTIS, "admin", "token"], env=own, text=True).strip()
            client = {"CUTIS_URL": f"http://127.0.0.1:{port}", "CUTIS_TOKEN": token}
            timed("upload", one_image, "--wait", **client)
            print(f"upload --wait of one image: {timed('upload', one_image, '--wait', **client).wall:.2f} s")
            wall = timed("upload", batch, "--wait", "--out", scratch / "downloaded", **client).wall
            print(
                f"upload --wait --out of {count}: {count / wall:.0f} images/s, {together / wall:.0%} of analyze's rate"
            )
        finally:
            up.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        against_the_floor(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA, Path(temporary))
        through_the_platform(Path(temporary) / "768 px", Path(temporary))
