"""Files, folders and zips become entries; bytes become upright sRGB pixels."""
