"""The fault run: a study goes through `cutis up` while its parts are killed, frozen, emptied and filled.

python -m benchmarks.faults [--images FOLDER] [--count 2000] [--faults 50] [--seed 0] [--cpu-workers-segment]

It fails unless every image ends with exactly one result, equal to that of `cutis analyze`, and unless the images under
way at each fault are finished within 60 s of its repair. Filling the disk needs root, to mount a small one.
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx
import psutil
import redis

from benchmarks.lesions import DEFAULT_DATA
from benchmarks.running import CUTIS, Platform, clean_environment
from cutis.batch.folder import analyze_paths
from cutis.client import transfer
from cutis.intake.paths import collect
from cutis.services.queues import Queue, celery_app

MOST_SECONDS = 60
_STUDY = "Faults"
_COUNTED = ("images", "masks", "measurements")


class Faults:
    """Each of `kinds` strikes work that is under way; each of `lasting` holds while work arrives."""

    def __init__(self, platform: Platform, chance: random.Random, failing_gpu: Path, small_disk: bool) -> None:
        self.platform, self.chance, self.failing_gpu = platform, chance, failing_gpu
        self.workers = ("cpu",) if platform.settings.cpu_workers_segment else ("cpu", "gpu")
        self.kinds: dict[str, Callable[[], None]] = {
            **{f"{name} killed": partial(self.kill, name) for name in ("postgres", "redis", "minio", "web")},
            **{f"{name} worker killed": partial(self.kill, name) for name in self.workers},
            **{f"{name} processes killed": partial(self.kill, name, spare_parent=True) for name in self.workers},
            "worker frozen past its lease": self.freeze,
            "redis emptied": self.empty_redis,
            "messages repeated": self.repeat_messages,
            "cutis up killed": self.kill_everything,
        }
        self.lasting = {"GPU out of memory": self.starve_gpu} | ({"disk full": self.fill_disk} if small_disk else {})

    def kill(self, name: str, spare_parent: bool = False) -> None:
        _signal(self.platform.part(name)[spare_parent:], signal.SIGKILL)

    def freeze(self) -> None:
        frozen = self.platform.part(self.chance.choice(self.workers))[1:]
        _signal(frozen, signal.SIGSTOP)
        time.sleep(self.platform.settings.lease_seconds + 1)
        _signal(frozen, signal.SIGCONT)

    def empty_redis(self) -> None:
        redis.Redis.from_url(self.platform.settings.redis_url.get_secret_value()).flushall()

    def repeat_messages(self) -> None:
        with celery_app(self.platform.settings.redis_url.get_secret_value()) as app:
            for queue in list(Queue) * 20:
                app.send_task(queue.celery_name, queue=queue.celery_name)

    @contextmanager
    def starve_gpu(self) -> Iterator[None]:
        self.failing_gpu.touch()
        yield
        self.failing_gpu.unlink()

    def kill_everything(self) -> None:
        self.platform.stop(signal.SIGKILL)
        self.platform.start()

    @contextmanager
    def fill_disk(self) -> Iterator[None]:
        filler = self.platform.home / "filler"
        with filler.open("wb") as file, suppress(OSError):
            while free := shutil.disk_usage(self.platform.home).free:
                os.posix_fallocate(file.fileno(), filler.stat().st_size, free // 2 + 1)
        yield
        filler.unlink()


def _signal(processes: list[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def _small_disk(folder: Path) -> Iterator[bool]:
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=1500m", "cutis", folder]
    mounted = os.geteuid() == 0 and not subprocess.run(mount, capture_output=True, check=False).returncode
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fault_run(images: Path, scratch: Path, faults: int, seed: int = 0, **variables: object) -> dict[str, list[float]]:
    """Seconds from each repair until all work was done, by kind of fault. Anything wrong fails an assertion."""
    chance, waits = random.Random(seed), defaultdict(list)
    hook = {"PYTHONPATH": Path(__file__).parent / "failing_gpu", "FAILING_GPU": scratch / "failing"}
    with ExitStack() as stack:
        small_disk = stack.enter_context(_small_disk(scratch / "home"))
        platform = stack.enter_context(
            Platform(scratch / "home", **hook, **{"CUTIS_CPU_WORKERS_SEGMENT": 0} | variables)
        )
        stack.callback(shutil.copytree, platform.home / "logs", scratch / "logs")
        entries, sender = stack.enter_context(collect([images])), stack.enter_context(ThreadPoolExecutor(1))
        causes, client = Faults(platform, chance, hook["FAILING_GPU"], small_disk), platform.client
        kinds, lasting = causes.kinds, causes.lasting
        names = [*kinds, *lasting]
        study = client.open_study(_STUDY)
        order = [kind for _ in range(faults) for kind in chance.sample(names, len(names))][:faults]
        for number, kind in enumerate(order):
            send = partial(sender.submit, transfer.upload, client, study, entries[number::faults], lambda *_: None)
            if kind in lasting:
                with lasting[kind]():
                    sending = send()
                    time.sleep(chance.uniform(3, 6))
                    assert not sending.done() or client.get_study(study.id).pending, f"It had no effect: {kind}"
            else:
                sending = send()
                time.sleep(chance.uniform(0, 0.03 * len(entries) / faults))
                kinds[kind]()
            repaired = time.monotonic()
            assert {receipt.outcome for receipt in sending.result()} <= {"stored", "already stored"}
            while not _healthy(platform) or client.get_study(study.id).pending:
                assert time.monotonic() < repaired + MOST_SECONDS, f"Work did not resume after: {kind}"
                time.sleep(0.2)
            waits[kind].append(time.monotonic() - repaired)

        transfer.download(client, study, scratch / "stormy")
        subprocess.run([*CUTIS, "admin", "verify"], env=clean_environment(**platform.variables), check=True)
        with platform.as_owner() as database:
            counts = [database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in _COUNTED]
    assert counts == [len(entries)] * len(_COUNTED), f"Lost or doubled: {dict(zip(_COUNTED, counts, strict=True))}"
    analyze_paths([images], scratch / "calm")
    assert _files(scratch / "stormy") == _files(scratch / "calm"), "The results differ from a calm run's"
    return waits


def _healthy(platform: Platform) -> bool:
    with suppress(httpx.HTTPError):
        return httpx.get(f"{platform.url}/healthz", trust_env=False).is_success
    return False


def _files(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=Path, default=DEFAULT_DATA / "ham10000/train/images")
    for option, default in (("--count", 2000), ("--faults", 50), ("--seed", 0)):
        parser.add_argument(option, type=int, default=default)
    parser.add_argument("--cpu-workers-segment", action="store_true")
    given = parser.parse_args()
    (chosen := Path(tempfile.mkdtemp(), "images")).mkdir()
    print(f"If the run fails, its logs stay in {chosen.parent}.", flush=True)
    for image in sorted(given.images.iterdir())[: given.count]:
        (chosen / image.name).symlink_to(image.resolve())
    waited = fault_run(
        chosen, chosen.parent, given.faults, given.seed, CUTIS_CPU_WORKERS_SEGMENT=given.cpu_workers_segment
    )
    for name, seconds in sorted(waited.items()):
        print(f"{name}: {len(seconds)} times; all work done at most {max(seconds):.0f} s after the repair")
    print(f"{len(list(chosen.iterdir())):,} images: none lost, none doubled, and all equal to a calm run.")
    shutil.rmtree(chosen.parent)
