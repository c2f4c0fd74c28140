"""The seven classes of HAM10000, in the order of the classifier's outputs."""

CLASSES = {
    "mel": "melanoma",
    "nv": "nevus",
    "bcc": "basal cell carcinoma",
    "akiec": "actinic keratosis or squamous cell carcinoma",
    "bkl": "benign keratosis",
    "df": "dermatofibroma",
    "vasc": "vascular lesion",
}

PROBABILITY_COLUMNS = tuple(f"p_{name}" for name in CLASSES)
