import shutil
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from cutis.demo import write_study
from tests.helpers import lesion_jpeg, rows_of

expect.set_options(timeout=40_000)


@pytest.fixture
def page(platform):
    """Logged in. A script error, or a request to another host, fails the test."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "status of 422" in message.text or faults.append(message.text))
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
    with page.expect_download() as download:
        page.get_by_role("link", name=link).click()
    return download.value.path()


def test_a_days_work(page, tmp_path):
    sheet = write_study(tmp_path, lesions=4)
    page.get_by_label("Study name").fill("<b>Monday</b>")
    page.get_by_label("Or a whole folder").set_input_files(tmp_path / "images")
    page.get_by_label("Metadata sheet").set_input_files(sheet)
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>Monday</b>")
    expect(page.locator(".tile", has_text=" mm")).to_have_count(8)
    rows = rows_of(downloaded(page, "Download CSV").read_bytes())
    assert len(zipfile.ZipFile(downloaded(page, "Download masks")).namelist()) == len(rows) == 8

    page.get_by_role("link", name="Compare groups").click()
    page.get_by_label("Group by").select_option("drawn_as")
    page.get_by_label("Count every image").check()
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_alt_text("Box plots of Asymmetry")).to_be_visible()
    page.go_back()
    page.go_back()

    largest = max(rows.values(), key=lambda row: float(row["area_px"]))
    page.get_by_label("From").fill(largest["area_px"])
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".tile")).to_have_count(1)
    page.locator(".tile").click()
    expect(page.locator("[data-feature=diameter_mm]")).to_have_text(f"{float(largest['diameter_mm']):.2f} mm")
    page.get_by_role("button", name="C · Colour").click()
    picture = page.locator(".stage img")
    expect(picture).to_have_js_property("naturalWidth", 1024)

    page.get_by_text("Calibrate with a ruler").click()
    width = picture.bounding_box()["width"]
    for share in (0.25, 0.75):
        picture.click(position={"x": share * width, "y": 50})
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
    expect(page.get_by_role("row", name="Area")).to_contain_text("Increased")
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Log in")


def test_an_ambiguous_date_is_asked_about_and_a_bad_file_explained(page):
    def file(name, content):
        return {"name": name, "mimeType": "application/octet-stream", "buffer": content}

    page.get_by_label("Study name").fill("Tuesday")
    page.get_by_label("Images").set_input_files([file("a.jpg", lesion_jpeg()), file("b.jpg", b"")])
    page.get_by_label("Metadata sheet").set_input_files(file("sheet.csv", b"file,date\na.jpg,01/02/2025\n"))
    page.get_by_role("button", name="Upload").click()
    expect(page.get_by_role("alert")).to_contain_text("day-first or month-first")
    page.get_by_label("Dates in the sheet").select_option("day-first")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".tile", has_text="b.jpg")).to_contain_text("The file is empty")
    page.locator(".tile", has_text="Outlined automatically, not reviewed").click()
    expect(page.get_by_label("Date")).to_have_value("2025-02-01")

    page.get_by_label("Skin type").select_option("VI")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("outside what was validated")).to_be_visible()
