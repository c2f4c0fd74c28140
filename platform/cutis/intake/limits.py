"""The most that Cutis takes. Each is set well above real use, and checked before the work that it bounds."""

from cutis.errors import RejectedImageError

MAX_FILE_BYTES = 640 * 2**20
MAX_PIXELS = 120_000_000
MIN_SIDE = 32
MAX_ASPECT_RATIO = 16
MAX_STUDY_FILES = 100_000
MAX_NAME_BYTES = 1000
MAX_ZIP_BYTES = 64 * 2**30
MAX_ZIP_DEPTH = 3
MAX_ZIP_EXPANSION = 100
"""Times the zip's own size. Photographs barely compress."""
FREE_ZIP_BYTES = 2**30
"""Any zip may unpack to this much, since masks do compress a thousandfold."""
MAX_SHEET_BYTES = 64 * 2**20
MAX_SHEET_ROWS = 200_000
MAX_SHEET_COLUMNS = 200
MAX_WORKBOOK_CELLS = 5_000_000

TOO_MANY_PIXELS = f"The image has more than {MAX_PIXELS // 10**6} megapixels. Save a smaller copy."


def check_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise RejectedImageError(f"The file is larger than {MAX_FILE_BYTES // 2**20} MB. Save a smaller copy.")


def check_pixel_count(count: int) -> None:
    if count > MAX_PIXELS:
        raise RejectedImageError(TOO_MANY_PIXELS)
