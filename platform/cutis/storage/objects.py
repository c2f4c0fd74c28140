"""The object store, through plain S3 calls."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, BinaryIO, cast

import urllib3
from minio import Minio
from minio.error import MinioException, S3Error

from cutis.errors import NotFoundError, UnavailableError
from cutis.settings import Settings

WORK, PARTS = "work/", "parts/"
_PART_BYTES = 16 * 2**20


def original_key(clinic_id: int, sha256: str) -> str:
    return f"{clinic_id}/{sha256}"


def preview_key(clinic_id: int, sha256: str) -> str:
    return f"{clinic_id}/{sha256}.preview"


def parts_prefix(clinic_id: int, archive_id: int) -> str:
    return f"{PARTS}{clinic_id}/{archive_id}/"


def model_key(sha256: str, file: str) -> str:
    return f"models/{sha256}/{file}"


class ObjectStore:
    def __init__(self, settings: Settings) -> None:
        self._bucket = settings.s3_bucket
        url = urllib3.util.parse_url(str(settings.s3_url))
        self._client = Minio(
            endpoint=url.netloc or "",
            secure=url.scheme == "https",
            access_key=settings.s3_access_key.get_secret_value(),
            secret_key=settings.s3_secret_key.get_secret_value(),
            region=settings.s3_region,
            # The client's own defaults wait five minutes for a dead server, far longer than a lease.
            http_client=urllib3.PoolManager(timeout=urllib3.Timeout(connect=5, read=30), retries=1, maxsize=16),
        )

    def exists(self) -> bool:
        with _errors():
            return self._client.bucket_exists(self._bucket)

    def create(self) -> None:
        if not self.exists():
            with _errors():
                self._client.make_bucket(self._bucket)

    def put(self, key: str, content: bytes) -> None:
        self.put_file(key, io.BytesIO(content), len(content))

    def put_file(self, key: str, file: IO[bytes], size: int) -> None:
        with _errors():
            self._client.put_object(
                self._bucket, key, cast(BinaryIO, file), size, part_size=_PART_BYTES, num_parallel_uploads=1
            )

    def get(self, key: str) -> bytes:
        with _errors(), self._client.get_object(self._bucket, key) as response:
            return response.read()

    def stream(self, key: str) -> Iterator[bytes]:
        with _errors():
            response = self._client.get_object(self._bucket, key)

        def chunks() -> Iterator[bytes]:
            with _errors(), response:
                yield from response.stream(2**20)

        return chunks()

    def keys(self, prefix: str) -> list[str]:
        return list(self.sizes(prefix))

    def sizes(self, prefix: str) -> dict[str, int]:
        with _errors():
            listed = self._client.list_objects(self._bucket, prefix, recursive=True)
            return {str(item.object_name): item.size or 0 for item in listed}

    def delete(self, key: str) -> None:
        with _errors():
            self._client.remove_object(self._bucket, key)


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except (MinioException, urllib3.exceptions.HTTPError) as error:
        if isinstance(error, S3Error) and error.code == "NoSuchKey":
            raise NotFoundError("The stored file is missing. Send it again.") from error
        raise UnavailableError("The file store is not available, or is full. Try again in a moment.") from error
