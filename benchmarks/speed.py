"""Speed against the floor of baselines.py, and the platform against `cutis analyze`, all in one run.

python -m benchmarks.speed [DATA]        (baselines.py lies beside DATA; run it on an idle machine)
"""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import scale
from benchmarks.lesions import DEFAULT_DATA
from benchmarks.running import CUTIS, PeakMemory, Platform, clean_environment
from cutis import pipeline
from cutis.client import transfer
from cutis.client.api import EXPORTS
from cutis.features.lesion import measure_lesion
from cutis.models.runtime import cuda_available


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float


def timed(*arguments: object, **variables: str) -> Cost:
    """Of the whole command with its start-up, and its child processes' CPU."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        [*CUTIS, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL, env=clean_environment(**variables)
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def multiplied(images: Path, count: int, folder: Path) -> Path:
    """With bytes added after each picture's end, so that no copy is a duplicate."""
    folder.mkdir()
    files = sorted(images.iterdir())
    for copy, index in (divmod(number, len(files)) for number in range(count)):
        (folder / f"{copy}-{files[index].name}").write_bytes(files[index].read_bytes() + f"{count} {copy}".encode())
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
        tenfold = 10 * len(list((folder / "images").iterdir()))
        for batch in (folder / "images", multiplied(folder / "images", tenfold, scratch / name)):
            count = len(list(batch.iterdir()))
            each = 1000 * timed("analyze", batch, "--out", scratch / "out", "--jobs", 1).cpu / count
            print(f"  analyze of {count}: {each:.1f} ms of CPU an image, {each / floor:.2f} floors")
            shutil.rmtree(scratch / "out")


def on_two_cores(batch: Path, scratch: Path) -> float:
    """Returns the images a second."""
    count = len(list(batch.iterdir()))
    alone, together = (timed("analyze", batch, "--out", scratch / "out", "--jobs", jobs).wall for jobs in (1, 2))
    print(f"analyze: {count / together:.0f} images/s on two cores, {alone / together:.2f} times the rate on one")
    print(f"--help: {timed('--help').wall:.2f} s")
    print(f"analyze of one image: {timed('analyze', next(batch.iterdir()), '--out', scratch / 'one').wall:.2f} s")
    return count / together


def through_the_platform(images: Path, analyze_rate: float, scratch: Path) -> None:
    with Platform(scratch / "home") as platform:
        platform.stop()
        began = time.perf_counter()
        platform.start()
        print(f"a warm cutis up: {time.perf_counter() - began:.1f} s")

        waits = []
        for number, file in enumerate(sorted(images.iterdir())[:6]):
            began, study = time.perf_counter(), platform.client.open_study(f"Single {number}")
            platform.client.send_files(study.id, [(file.name, file.read_bytes())])
            transfer.wait(platform.client, study, lambda *_: None)
            waits.append(time.perf_counter() - began)
        print(f"one image into the idle platform: {waits[0]:.2f} s the first time, then at most {max(waits[1:]):.2f} s")

        for count in (1500, 1000, 10_000):
            batch = multiplied(images, count, scratch / f"batch-{count}")
            memory = PeakMemory({name: partial(platform.part, name) for name in ("web", "cpu", "gpu")})
            rate = (
                count
                / timed(
                    "upload", batch, "--study", count, "--wait", "--out", scratch / f"{count}", **platform.variables
                ).wall
            )
            share = f"{rate / analyze_rate:.0%} of analyze's rate"
            print(f"upload --wait --out of {count:,}: {rate:.1f} images/s, {share}; MB {memory.finish()}")

        study = platform.client.find_study("1000").id
        for name in EXPORTS.values():
            began = time.perf_counter()
            size = sum(map(len, platform.client.export(name, study_id=study, file="0-")))
            print(f"{name} of 150 images: {time.perf_counter() - began:.2f} s, {size / 2**20:.1f} MB")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA
    with tempfile.TemporaryDirectory() as temporary:
        against_the_floor(folder, work := Path(temporary))
        through_the_platform(folder / "isic2017/validation/images", on_two_cores(work / "768 px", work), work)
        with Platform(work / "rows") as filled:
            scale.seed(filled, 100_001)
            print(scale.export_against_copy(filled))
    if cuda_available():
        subprocess.run([sys.executable, "-m", "benchmarks.gpu", folder], check=True)
    else:
        print("The two GPU rows are unmeasured: there is no CUDA here.")
