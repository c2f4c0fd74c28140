"""Speed against the floor of baselines.py, and the platform against `cutis analyze`, all in one run.

python -m benchmarks.speed [DATA]        (baselines.py lies beside DATA; run it on an idle machine)
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import scale
from benchmarks.lesions import DEFAULT_DATA
from benchmarks.ratios import ROUNDS, spread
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
        (folder / f"{copy}-{files[index].name}").write_bytes(files[index].read_bytes() + f"{folder} {copy}".encode())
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


def analyzed(batch: Path, jobs: int) -> Cost:
    with tempfile.TemporaryDirectory() as out:
        return timed("analyze", batch, "--out", out, "--jobs", jobs)


def against_the_floor(data: Path, scratch: Path) -> None:
    for name, folder in (("768 px", data / "isic2017/validation"), ("originals", data / "originals")):
        count = len(list((images := folder / "images").iterdir()))
        batches = {count: images, 10 * count: multiplied(images, 10 * count, scratch / name)}
        baselines = [sys.executable, data.parent / "baselines.py", folder]
        rounds = [
            json.loads(subprocess.check_output(baselines))
            | {"features alone": features_ms(images)}
            | {f"analyze of {size}": 1000 * analyzed(batch, 1).cpu / size for size, batch in batches.items()}
            for _ in range(ROUNDS)
        ]
        for work in rounds[0]:
            floors = spread(one[work] / one["floor"] for one in rounds)
            print(f"{name}, {work}: {median(one[work] for one in rounds):.1f} ms of CPU an image; floors: {floors}")


def on_two_cores(batch: Path) -> None:
    count = len(list(batch.iterdir()))
    rounds = [(analyzed(batch, 1).wall, analyzed(batch, 2).wall) for _ in range(ROUNDS)]
    rate, gains = count / median(two for _, two in rounds), spread(one / two for one, two in rounds)
    print(f"analyze: {rate:.0f} images/s on two cores, times the rate on one: {gains}")
    print(f"--help: {timed('--help').wall:.2f} s")
    print(f"analyze of one image: {analyzed(next(batch.iterdir()), 2).wall:.2f} s")


def upload_seconds(platform: Platform, batch: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        return timed("upload", batch, "--study", batch.name, "--wait", "--out", out, **platform.variables).wall


def time_exports(platform: Platform, images: Path) -> None:
    upload_seconds(platform, images)
    study, names = platform.client.find_study(images.name).id, [file.name for file in images.iterdir()]
    platform.client.send_sheet(study, "\n".join(["file,patient", *(f"{name},P" for name in names)]).encode(), None)
    with platform.as_owner() as database:
        database.execute("UPDATE patients SET research_consent = true")
    for name in EXPORTS.values():
        began = time.perf_counter()
        size = sum(map(len, platform.client.export(name, study_id=study)))
        print(f"{name} of {len(names)} images: {time.perf_counter() - began:.2f} s, {size / 2**20:.1f} MB")


def through_the_platform(images: Path, scratch: Path) -> None:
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

        batches = (multiplied(images, 1500, scratch / f"round-{number}") for number in range(ROUNDS))
        shares = spread(analyzed(one, 2).wall / upload_seconds(platform, one) for one in batches)
        print(f"upload --wait --out of 1,500, as a share of analyze's rate: {shares}")

        for number, count in enumerate((1000, 10_000, 1000)):
            batch = multiplied(images, count, scratch / f"batch-{number}")
            memory = PeakMemory({name: partial(platform.part, name) for name in ("web", "cpu", "gpu")})
            rate = count / upload_seconds(platform, batch)
            print(f"upload --wait --out of {count:,}: {rate:.1f} images/s; MB {memory.finish()}")
        time_exports(platform, images)


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_DATA
    with tempfile.TemporaryDirectory() as temporary:
        against_the_floor(folder, work := Path(temporary))
        on_two_cores(work / "768 px")
        through_the_platform(folder / "isic2017/validation/images", work)
        with Platform(work / "rows") as filled:
            scale.seed(filled, 100_001)
            print(scale.export_against_copy(filled))
    if cuda_available():
        subprocess.run([sys.executable, "-m", "benchmarks.gpu", folder], check=True)
    else:
        print("The two GPU rows are unmeasured: there is no CUDA here.")
