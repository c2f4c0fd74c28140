import re
import shutil
import zipfile

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from cutis.demo import write_study
from tests.helpers import lesion_jpeg, lesion_mask, mask_of, rows_of, write_files, zipped

expect.set_options(timeout=40_000)


@pytest.fixture
def page(platform):
    """Logged in. A script error, or a request to another host, fails the test."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(has_touch=True)
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console",
            lambda message: re.search("status of (409|422)|ERR_FAILED", message.text) or faults.append(message.text),
        )
        page.on(
            "request", lambda request: request.url.startswith((platform.url, "data:")) or faults.append(request.url)
        )
        page.goto(platform.url)
        page.get_by_label("Login").fill("admin")
        page.get_by_label("Password").fill(platform.password)
        page.get_by_role("button", name="Log in").click()
        yield page
        browser.close()
    assert faults == []


def downloaded(page, link):
    page.locator(".menu").evaluate("menu => menu.open = true")
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.path()


def test_a_days_work(page, tmp_path):
    sheet = write_study(tmp_path, lesions=4)
    page.get_by_label("Study name").fill("<b>Monday</b>")
    page.get_by_label("Choose a folder").set_input_files(tmp_path / "images")
    page.get_by_label("Metadata sheet").set_input_files(sheet)
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>Monday</b>")
    expect(page.locator(".tile", has_text=" mm")).to_have_count(8)
    rows = rows_of(downloaded(page, "CSV").read_bytes())
    assert len(zipfile.ZipFile(downloaded(page, "PNG masks")).namelist()) == len(rows) == 8

    page.get_by_role("link", name="Compare groups").click()
    page.get_by_label("Group by").select_option("drawn_as")
    page.get_by_label("Count every image").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_alt_text("Box plots of Asymmetry")).to_be_visible()
    page.go_back()
    page.go_back()

    largest = max(rows.values(), key=lambda row: float(row["area_px"]))
    page.get_by_role("link", name="Search").click()
    page.get_by_label("Patient", exact=True).fill(largest["patient"].lower())
    page.get_by_label("Measurement").select_option("area_px")
    page.get_by_label("From").fill(largest["area_px"])
    page.get_by_role("button", name="Search").click()
    expect(page.locator(".tile")).to_have_count(1)
    expect(page.locator(".bars a")).to_have_count(1)
    assert page.url.endswith(f"area_px_min={largest['area_px']}")
    page.locator(".tile").click()
    expect(page.locator("[data-feature=diameter_mm]")).to_have_text(f"{float(largest['diameter_mm']):.2f} mm")
    page.get_by_role("button", name="C · Colour").click()
    picture = page.locator(".stage img")
    expect(picture).to_have_js_property("naturalWidth", 1024)

    page.get_by_text("Calibrate with a ruler").click()
    width = picture.bounding_box()["width"]
    for share in (0.25, 0.75):
        page.locator(".sheet").click(position={"x": share * width, "y": 50})
    page.get_by_label("Distance in millimetres").fill("9")
    page.get_by_role("button", name="Calibrate").click()
    expect(page.get_by_text("from the ruler")).to_be_visible()
    diameter = float(page.locator("[data-feature=diameter_mm]").inner_text().split()[0])
    assert diameter == pytest.approx(float(largest["diameter_px"]) * 9 / 384, rel=0.01)

    page.get_by_text("Enter a score").click()
    for label in ("is melanocytic", "is dermoscopic", "Network"):
        page.get_by_label(label).check()
    for label, value in (("A: axes", "2"), ("B: eighths", "4"), ("C: colours", "3")):
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Confirm score").click()
    expect(page.locator("#stolz strong")).to_have_text("5.00")

    page.get_by_role("link", name="All visits").click()
    expect(page.locator(".changes").get_by_role("row", name="Area")).to_contain_text("Increased")
    expect(page.locator(".visits .tile")).to_have_count(2)
    assert downloaded(page, "PDF report").read_bytes().startswith(b"%PDF")
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Log in")


def test_an_ambiguous_date_is_asked_about_and_a_bad_file_explained(page):
    def file(name, content):
        return {"name": name, "mimeType": "application/octet-stream", "buffer": content}

    page.get_by_label("Study name").fill("Tuesday")
    page.get_by_label("Choose files").set_input_files([file("a.jpg", lesion_jpeg()), file("b.jpg", b"")])
    page.get_by_label("Metadata sheet").set_input_files(file("sheet.csv", b"file,date\na.jpg,01/02/2025\n"))
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("alert")).to_contain_text("day-first or month-first")
    page.get_by_label("Dates in the sheet").select_option("day-first")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".tile", has_text="b.jpg")).to_contain_text("The file is empty")
    page.locator(".tile", has_text="Outlined automatically, not reviewed").click()
    expect(page.get_by_label("Date", exact=True)).to_have_value("2025-02-01")

    page.wait_for_load_state()
    page.get_by_label("Skin type").select_option("VI")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("outside what was validated")).to_be_visible()


def test_reviewing_by_keyboard_and_correcting_by_mouse_and_touch(page, platform, tmp_path):
    batch = write_files(tmp_path / "in", {f"{n}.jpg": lesion_jpeg(n) for n in range(4)})
    (tmp_path / "a.csv").write_text("file,skin_type\n" + "".join(f"{n},6\n" for n in range(4)))
    platform.run("upload", batch, "--metadata", tmp_path / "a.csv", "--study=Review", "--wait")
    client, study = platform.client, platform.client.find_study("Review").id
    queue = list(client.images(study_id=study, sort="confidence"))
    page.goto(f"{platform.url}/review?study_id={study}")
    for image, key in zip(queue, "anrc", strict=True):
        expect(page.get_by_role("heading", name=image.file)).to_be_visible()
        page.wait_for_load_state()
        page.keyboard.press(key)
    expect(page.locator("canvas")).to_be_visible()

    def at(across, down):
        box = page.locator("canvas").bounding_box()
        return box["x"] + across / 400 * box["width"], box["y"] + down / 300 * box["height"]

    def stroke(start, end):
        page.mouse.move(*at(*start))
        page.mouse.down()
        page.mouse.move(*at(*end), steps=3)
        page.mouse.up()

    page.keyboard.type("xp")
    for corner in ((100, 50), (300, 50), (300, 200), (100, 200), (100, 50)):
        page.touchscreen.tap(*at(*corner))
    page.keyboard.press("b")
    stroke((200, 190), (200, 260))
    stroke((290, 100), (380, 100))
    page.keyboard.type("ze+")
    stroke((200, 54), (200, 90))
    client.correct(queue[3], lesion_mask())
    page.keyboard.press("s")
    expect(page.get_by_role("alert")).to_contain_text("Your drawing is still here")
    page.keyboard.press("s")
    expect(page.get_by_text("the end of the queue")).to_be_visible()

    now = [client.get_image(image.id) for image in queue]
    assert [(image.review, image.mask_version) for image in now] == [
        ("approved", 1),
        (None, 1),
        ("rejected", 1),
        ("corrected", 3),
    ]
    mask = mask_of(client.mask(queue[3].id))
    assert [mask[down, across] for across, down in ((120, 70), (200, 250), (350, 100), (200, 70))] == [1, 1, 0, 0]
    page.goto(f"{platform.url}/images/{queue[3].id}")
    expect(page.get_by_text("Outline corrected by admin")).to_be_visible()
    page.get_by_label("A new note").fill("<i>Checked</i>")
    page.get_by_role("button", name="Add note").click()
    expect(page.locator(".note")).to_have_text("<i>Checked</i>")


def test_a_dropped_zip_outlasts_a_broken_connection_and_is_not_sent_twice(page, platform, tmp_path):
    files = {"day.zip": zipped({"a.jpg": lesion_jpeg(), "a_mask.png": lesion_mask()}), "b.jpg": lesion_jpeg(1)}
    folder = write_files(tmp_path / "in", files | {"sheet.csv": b"file,patient\na,Zipped\n"})
    sent = []
    page.on("requestfinished", lambda request: re.search("/parts/|/images$", request.url) and sent.append(request.url))
    page.route("**/parts/*", lambda route: route.abort(), times=1)
    for _ in range(2):
        page.goto(platform.url)
        data = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        session = page.context.new_cdp_session(page)
        for kind in ("dragEnter", "dragOver", "drop"):
            session.send("Input.dispatchDragEvent", {"type": kind, "x": 300, "y": 300, "data": data})
        expect(page.get_by_text("Files chosen: 3")).to_be_visible()
        page.get_by_label("Study name").fill("Dropped")
        page.get_by_role("button", name="Upload").click()
        expect(page.locator(".tile", has_text="Zipped")).to_contain_text("Jaccard")
        expect(page.locator(".tile")).to_have_count(2)
        assert len(sent) == 2


def test_every_page_is_accessible_and_fits_a_tablet(page, platform, tmp_path):
    sheet = write_study(tmp_path, lesions=1)
    platform.run("upload", tmp_path / "images", "--metadata", sheet, "--study=Pages", "--wait")
    image = next(platform.client.images(study_id=platform.client.find_study("Pages").id))
    own = "/studies/{study_id} /images/{id} /images/{id}/review#correct /patients/{patient_id} /lesions/{lesion_id}"
    settings = [f"/settings{part}" for part in ("", "/users", "/tokens", "/operations", "/audit")]
    page.set_viewport_size({"width": 768, "height": 1024})
    for path in [
        "/",
        "/review",
        "/search?file=none",
        "/patients",
        "/password",
        *own.format(**dict(image)).split(),
        *settings,
    ]:
        page.goto(platform.url + path)
        found = Axe().run(page, options={"runOnly": ["wcag2a", "wcag2aa", "wcag21aa"], "resultTypes": ["violations"]})
        assert found.violations_count == 0, f"{path}: {found.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= 768, path

    page.goto(f"{platform.url}/settings/tokens")
    page.get_by_label("What it is for").fill("Script")
    page.get_by_role("button", name="Make a token").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    token = page.locator("dialog code").inner_text()
    found = platform.run("query", "--study=Pages", "--sort=area_px", "--descending", "--limit=1", CUTIS_TOKEN=token)
    assert list(rows_of(found.encode())) == ["lesion-1-visit-2.jpg"]
