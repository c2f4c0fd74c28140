import io
import os
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cutis.errors import CutisError, RejectedImageError
from cutis.intake import archives
from cutis.intake.names import clean_name, mask_names
from cutis.intake.paths import collect
from tests.helpers import write_files

AWKWARD = st.text(st.sampled_from("aA./\\: \x00\né\u0301\udcff"), max_size=14) | st.text(min_size=200, max_size=400)


def zipped(files, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def listing(*paths):
    with collect(paths) as entries:
        return {entry.name: entry.problem or entry.read() for entry in entries}


@given(AWKWARD)
def test_a_clean_name_stays_inside_and_is_final(name):
    cleaned = clean_name(name)
    assert clean_name(cleaned) == cleaned
    assert all(part.strip(".") and len(part.encode()) < 230 for part in cleaned.split("/"))
    assert "\x00" not in cleaned


@given(st.sets(st.text("aA.", min_size=1, max_size=3).flatmap(lambda s: st.sampled_from([s, f"{s}.jpg", f"{s}.PNG"]))))
def test_no_two_files_share_a_mask_even_where_case_is_ignored(names):
    assert len({mask.casefold() for mask in mask_names(names).values()}) == len(names)


def test_only_colliding_stems_keep_their_extension():
    masks = mask_names(["a.jpg", "a.png", "sub/a.jpg", "b.jpg", "b.json"])
    assert masks["a.jpg"] == "a.jpg_segmentation.png"
    assert masks["a.png"] == "a.png_segmentation.png"
    assert masks["sub/a.jpg"] == "sub/a_segmentation.png"
    assert masks["b.jpg"] == "b_segmentation.png"


def test_folders_are_walked_without_litter_loops_or_pipes(tmp_path):
    write_files(tmp_path, {"a.jpg": b"1", "sub/b.jpg": b"2", ".DS_Store": b"", "sub/Thumbs.db": b"", "._a.jpg": b""})
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.jpg")
    assert listing(tmp_path) == {
        "a.jpg": b"1",
        "pipe.jpg": "This is a device or a pipe, not a file.",
        "sub/b.jpg": b"2",
    }


def test_one_name_under_two_paths_keeps_both_files(tmp_path):
    write_files(tmp_path, {"left/a.jpg": b"1", "right/a.jpg": b"2", "right/b.jpg": b"3"})
    found = listing(tmp_path / "left", tmp_path / "right", tmp_path / "left")
    assert found == {"left/a.jpg": b"1", "right/a.jpg": b"2", "b.jpg": b"3"}


def test_zips_nest_and_their_paths_never_escape(tmp_path):
    inner = zipped({"c.jpg": b"3"})
    outer = {"../../a.jpg": b"1", "/etc/b.jpg": b"2", "more.zip": inner, "__MACOSX/._a.jpg": b"", "dos\\d.jpg": b"4"}
    write_files(tmp_path, {"batch.zip": zipped(outer)})
    assert listing(tmp_path / "batch.zip") == {
        "a.jpg": b"1",
        "etc/b.jpg": b"2",
        "more.zip/c.jpg": b"3",
        "dos/d.jpg": b"4",
    }


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_unflagged_names_in_a_zip_are_read_as_they_were_written(tmp_path, encoding):
    name = "Müller.jpg".encode(encoding)
    write_files(tmp_path, {"a.zip": zipped({"x" * len(name): b"1"}).replace(b"x" * len(name), name)})
    assert list(listing(tmp_path / "a.zip")) == ["Müller.jpg"]


def test_a_zip_past_a_limit_or_damaged_is_one_rejected_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_ZIP_BYTES", 10_000)
    deep = zipped({"2.zip": zipped({"3.zip": zipped({"4.zip": zipped({"a.jpg": b""})})})})
    bomb = zipped({"a.jpg": bytes(10**7)}, zipfile.ZIP_DEFLATED)
    write_files(tmp_path, {"bomb.zip": bomb, "cut.zip": deep[:90], "deep.zip": deep, "good.jpg": b"1"})
    found = listing(tmp_path)
    assert "times its size" in found["bomb.zip"]
    assert "damaged" in found["cut.zip"]
    assert "nested" in found["deep.zip/2.zip/3.zip/4.zip"]
    assert found["good.jpg"] == b"1"


def test_a_member_that_fails_its_checksum_is_rejected(tmp_path):
    write_files(tmp_path, {"a.zip": zipped({"a.jpg": b"healthy"}).replace(b"healthy", b"damaged")})
    with pytest.raises(RejectedImageError, match="damaged inside"):
        listing(tmp_path / "a.zip")


def test_a_missing_or_empty_path_is_an_error(tmp_path):
    with pytest.raises(CutisError, match="no file or folder"):
        listing(tmp_path / "nowhere")
    with pytest.raises(CutisError, match="no files"):
        listing(tmp_path)
