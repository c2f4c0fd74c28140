"""Search, pages and the CSV export on a clinic with a million images.

python -m benchmarks.scale FOLDER [IMAGES]        (the filled platform stays in FOLDER for the next run)

The rows are made in SQL from one analysed image, with each value drawn at random.
"""

import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import numpy as np
import psycopg

from benchmarks.ratios import ROUNDS, spread
from benchmarks.running import CUTIS, PeakMemory, Platform, clean_environment
from cutis.client import transfer
from cutis.demo import draw_lesion
from cutis.exports.pictures import encode_jpeg
from cutis.features.catalogue import FEATURES

_LARGE_STUDY = 100_000
_STUDY = 10_000
_REPEATS = 30


def fill(database: psycopg.Connection, count: int) -> None:
    """Study 2 has 100,000 images and the others 10,000. A patient has ten images, and a lesion two."""
    tables = ["images", "masks", "measurements", "image_extras"]
    plain = "SELECT indexname, indexdef FROM pg_indexes WHERE tablename = ANY(%s) AND indexdef NOT LIKE '%%UNIQUE%%'"
    indexes = database.execute(plain, [tables]).fetchall()
    values = (
        "floor(random() * 3)" if one.decimals == 0 and one.unit != "px²" else "round(random() * 1e5) / 1e3"
        for one in FEATURES.values()
    )
    series = f"FROM generate_series(2, {count}) AS n"
    for statement in (
        "SET session_replication_role = replica; SET maintenance_work_mem = '1GB'",
        *(f"DROP INDEX {name}" for name, _ in indexes),
        f"INSERT INTO studies (clinic_id, name) SELECT 1, 'S' || n FROM generate_series(2, {2 + count // _STUDY}) n",
        f"INSERT INTO patients (clinic_id, code) SELECT 1, 'P' || n FROM generate_series(1, {1 + count // 10}) n",
        f"""INSERT INTO lesions (clinic_id, patient_id, code)
            SELECT 1, 1 + (n - 1) / 5, 'L' || n FROM generate_series(1, {1 + count // 2}) n""",
        f"INSERT INTO contents SELECT 1, md5(n::text) || md5(n::text), 1 {series}",
        f"""INSERT INTO images (clinic_id, study_id, file, sha256, status, confidence, width_px, height_px, patient_id,
                                lesion_id, date, age, sex, site, diagnosis, skin_type)
            SELECT 1, 2 + greatest(0, (n - {_LARGE_STUDY + 2 - _STUDY}) / {_STUDY}), 'IMG_' || n || '.jpg',
                   md5(n::text) || md5(n::text), CASE WHEN random() < 0.2 THEN 'needs_review' ELSE 'ok' END,
                   round(random() * 1e4) / 1e4, 768, 576, 1 + n / 10, 1 + n / 2,
                   date '2020-01-01' + (random() * 2000)::int,
                   floor(random() * 90), (ARRAY['female', 'male'])[1 + n / 10 % 2], 'site ' || floor(random() * 15),
                   'diagnosis ' || floor(-3 * ln(1 - random())), 1 + floor(random() ^ 3 * 6) {series}""",
        """INSERT INTO masks (clinic_id, image_id, version, concerns, png, model, confidence)
           SELECT 1, images.id, 1, '{}', 'png', model, images.confidence
           FROM images, masks WHERE images.id > 1 ORDER BY 2""",
        f"""INSERT INTO measurements (clinic_id, image_id, mask_id, version, concerns, feature_version,
                                      {", ".join(FEATURES)})
            SELECT 1, n, n, 1, '{{}}', 1, {", ".join(values)} {series}""",
        f"INSERT INTO image_extras SELECT 1, n, 'Room', 'room ' || n % 50 {series} WHERE n > {_LARGE_STUDY + 1}",
        *(definition for _, definition in indexes),
        "VACUUM ANALYZE",
    ):
        database.execute(statement)


def requests(chance: random.Random, count: int) -> dict[str, Callable[[], str]]:
    def feature() -> str:
        return chance.choice([name for name, one in FEATURES.items() if one.decimals])

    def band(width: float) -> str:
        name, least = feature(), chance.uniform(0, 100 - width)
        return f"{name}_min={least}&{name}_max={least + width}"

    def study() -> int:
        return chance.randrange(2, max(3, 2 + (count - _LARGE_STUDY) // _STUDY))

    def one_of(share: int) -> int:
        return chance.randrange(2, count // share)

    return {
        "studies page": lambda: "/",
        "study page": lambda: f"/studies/{study()}",
        "study page, sorted": lambda: f"/studies/{study()}?sort={feature()}&descending=true",
        "study page, filtered": lambda: f"/studies/{study()}?status=needs_review&{band(10)}",
        "image page": lambda: f"/images/{one_of(1)}",
        "review queue": lambda: "/review",
        "patients page": lambda: f"/patients?code=p{chance.randrange(100)}",
        "patient page": lambda: f"/patients/{one_of(10)}",
        "lesion page": lambda: f"/lesions/{one_of(2)}",
        "search page, a wide range": lambda: f"/search?{band(50)}",
        "search page, a narrow range": lambda: f"/search?{band(0.05)}",
        "search page, two ranges, sorted": lambda: f"/search?{band(20)}&confidence_max=0.5&sort={feature()}",
        "search page, facts": lambda: (
            f"/search?site=Site {chance.randrange(15)}&diagnosis=diagnosis {chance.randrange(20)}"
        ),
        "search page, a sheet's column": lambda: f"/search?column=Room&value=room {chance.randrange(50)}",
        "search page, a file's name": lambda: f"/search?file=img_{one_of(10)}",
        "API, sorted, a deep page": lambda: f"/api/v1/images?sort={feature()}&after={one_of(1)}",
        "API, by date and age": lambda: f"/api/v1/images?sort=date&age_min={chance.randrange(89)}&skin_type=6",
        "API, histogram": lambda: f"/api/v1/histogram?of={feature()}&{band(chance.choice([1, 50]))}",
    }


def seed(platform: Platform, count: int) -> None:
    with platform.as_owner() as database:
        if not database.execute("SELECT 1 FROM images WHERE id = 2").fetchone():
            study = platform.client.open_study("First")
            platform.client.send_files(study.id, [("first.jpg", encode_jpeg(draw_lesion(0)[0]))])
            transfer.wait(platform.client, study, lambda *_: None)
            fill(database, count)


def export_against_copy(platform: Platform) -> str:
    """COPY gets the same measurements of the same rows, in the same order, and is read by the same driver."""
    cells = ", ".join([*(f"m.{name}" for name in FEATURES), "i.file, i.status, i.date, i.site"])
    joined = "images i JOIN measurements m ON m.image_id = i.id WHERE i.study_id = 2 ORDER BY i.file"
    memory, ratios = PeakMemory({"web": lambda: platform.part("web")}), []
    for _ in range(ROUNDS):
        with platform.as_owner() as database:
            began = time.perf_counter()
            with database.cursor().copy(f"COPY (SELECT {cells} FROM {joined}) TO STDOUT (FORMAT csv)") as lines:
                rows = sum(1 for _ in lines)
        copied = time.perf_counter()
        assert sum(piece.count(b"\n") for piece in platform.client.export("results.csv", study_id=2)) == rows + 1
        ratios.append((time.perf_counter() - copied) / (copied - began))
    return f"CSV of {rows:,} rows, in times COPY: {spread(ratios)}; MB {memory.finish()}"


def time_requests(platform: Platform, count: int) -> None:
    browser = httpx.Client(base_url=platform.url, trust_env=False, timeout=600)
    reset = subprocess.check_output([*CUTIS, "admin", "password", "admin"], env=clean_environment(**platform.variables))
    token = re.search(r'name="csrf-token" content="([^"]+)', browser.get("/login").text)[1]
    browser.post("/login", data={"login": "admin", "password": reset.decode().strip(), "csrf_token": token})
    everything = []
    for name, path in requests(random.Random(0), count).items():
        times = [browser.get(path()).raise_for_status().elapsed.total_seconds() for _ in range(_REPEATS + 1)][1:]
        everything += times
        print(f"{name}: median {1000 * np.median(times):.0f} ms, p95 {1000 * np.percentile(times, 95):.0f} ms")
    print(f"all {len(everything)} requests: p95 {1000 * np.percentile(everything, 95):.0f} ms")


if __name__ == "__main__":
    images = int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    with Platform(Path(sys.argv[1]).resolve()) as running:
        seed(running, images)
        time_requests(running, images)
        print(export_against_copy(running))
