"""The calls for uploading, searching, reviewing and exporting."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from typing import Any, Literal, TypeVar

import httpx
from pydantic import AnyHttpUrl, BaseModel, ValidationError

from cutis.errors import CutisError, NotFoundError, UnavailableError
from cutis.intake.facts import Facts
from cutis.schemas.base import Problem
from cutis.schemas.images import Image, ImagePage
from cutis.schemas.studies import Manifest, Receipts, Refusal, Refusals, SheetReceipt, Study, StudyPage

Reply = TypeVar("Reply", bound=BaseModel)
EXPORTS = {
    "csv": "results.csv",
    "xlsx": "results.xlsx",
    "parquet": "results.parquet",
    "masks": "masks.zip",
    "coco": "coco.json",
    "dicom": "dicom.zip",
    "pdf": "report.pdf",
    "research": "research.zip",
}
_PAUSES = (0.5, 1, 2, 4, 8, 15)
_TRY_LATER = (502, 503, 504)


class Client:
    def __init__(self, url: str, token: str) -> None:
        try:
            host = AnyHttpUrl(url).host
        except ValidationError:
            raise CutisError(f"CUTIS_URL must be an address such as https://cutis.example, and is {url}.") from None
        if not (token.strip().isascii() and token.strip().isprintable()):
            raise CutisError("CUTIS_TOKEN is not a token. `cutis admin token` prints one.")
        self.url = url.rstrip("/")
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token.strip()}"},
            # A proxy in the environment must not see the token and images meant for this machine.
            trust_env=host not in ("localhost", "127.0.0.1", "[::1]"),
            timeout=httpx.Timeout(300, connect=10),
        )

    def open_study(self, name: str, method: str | None = None) -> Study:
        return self._call(Study, "POST", "/studies", json={"name": name, "method": method})

    def find_study(self, name: str) -> Study:
        if not (found := self._call(StudyPage, "GET", "/studies", params={"name": name}).studies):
            raise NotFoundError(f"There is no study named {name}.")
        return found[0]

    def get_study(self, study_id: int) -> Study:
        return self._call(Study, "GET", f"/studies/{study_id}")

    def manifest(self, study_id: int) -> Manifest:
        return self._call(Manifest, "GET", f"/studies/{study_id}/files")

    def send_files(self, study_id: int, files: Sequence[tuple[str, bytes]]) -> Receipts:
        parts = [("files", ("file", content)) for _, content in files]
        names = [name for name, _ in files]
        return self._call(Receipts, "POST", f"/studies/{study_id}/images", files=parts, data={"paths": names})

    def send_refusals(self, study_id: int, refusals: list[Refusal]) -> Receipts:
        body = Refusals(refusals=refusals).model_dump()
        return self._call(Receipts, "POST", f"/studies/{study_id}/refusals", json=body)

    def send_sheet(self, study_id: int, content: bytes, date_order: str | None) -> SheetReceipt:
        form = {"date_order": date_order} if date_order else {}
        return self._call(SheetReceipt, "POST", f"/studies/{study_id}/sheet", files={"sheet": content}, data=form)

    def images(self, **query: object) -> Iterator[Image]:
        """Every page of a search. `query` is as for GET /images."""
        while True:
            page = self._call(ImagePage, "GET", "/images", params=query)
            yield from page.images
            if page.next is None:
                return
            query["after"] = page.next

    def get_image(self, image_id: int) -> Image:
        return self._call(Image, "GET", f"/images/{image_id}")

    def edit_facts(self, image_id: int, facts: Facts) -> Image:
        return self._call(Image, "PATCH", f"/images/{image_id}", json=facts.model_dump(mode="json", exclude_unset=True))

    def mask(self, image_id: int) -> bytes:
        return self._send("GET", f"/images/{image_id}/mask", stream=False).content

    def review(self, image: Image, verdict: Literal["approved", "rejected"]) -> Image:
        body = {"image_id": image.id, "mask_version": image.mask_version, "verdict": verdict}
        return self._call(Image, "POST", "/reviews", json=body)

    def correct(self, image: Image, mask: bytes) -> Image:
        form = {"files": {"mask": mask}, "data": {"mask_version": image.mask_version}}
        return self._call(Image, "POST", f"/images/{image.id}/masks", **form)

    def export(self, name: str, **selection: object) -> Iterator[bytes]:
        """`name` is a value of EXPORTS."""
        with closing(self._send("GET", f"/exports/{name}", params=selection)) as response:
            try:
                yield from response.iter_bytes()
            except httpx.TransportError as error:
                raise UnavailableError(f"The download of {name} broke off. Run the command again.") from error

    def _call(self, reply: type[Reply], method: str, path: str, **options: Any) -> Reply:
        try:
            return reply.model_validate_json(self._send(method, path, stream=False, **options).content)
        except ValidationError as error:
            raise CutisError(f"{self.url} does not answer as Cutis does. Check CUTIS_URL.") from error

    def _send(self, method: str, path: str, stream: bool = True, **options: Any) -> httpx.Response:
        """Every call is safe to repeat, so a dropped connection or a restarting server is waited out."""
        for pause in (*_PAUSES, 0):
            try:
                response = self._http.send(self._http.build_request(method, path, **options), stream=stream)
            except httpx.TransportError as error:
                trouble = f"{self.url} cannot be reached ({error}). Is Cutis running there?"
            else:
                if response.is_success:
                    return response
                trouble = _explain(response)
                if response.status_code not in _TRY_LATER:
                    raise CutisError(trouble)
            time.sleep(pause)
        raise UnavailableError(trouble)


def _explain(response: httpx.Response) -> str:
    with suppress(ValidationError):
        return Problem.model_validate_json(response.read()).message
    return f"{response.url} answered {response.status_code} {response.reason_phrase}."
