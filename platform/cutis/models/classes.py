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

THREE_CANCERS = ("mel", "bcc", "scc")
"""Paper 4's classes. A classifier of these alone calls every mole a cancer."""

_SPELLINGS = {
    **{spelling: name for name, words in CLASSES.items() for spelling in (name, words)},
    **dict.fromkeys(("naevus", "common nevus", "atypical nevus", "melanocytic nevus"), "nv"),
    **dict.fromkeys(("ak", "scc", "actinic keratosis", "squamous cell carcinoma"), "akiec"),
    **dict.fromkeys(("sk", "seborrheic keratosis", "seborrhoeic keratosis"), "bkl"),
}


def class_named(diagnosis: str) -> str | None:
    return _SPELLINGS.get(diagnosis.casefold().replace("_", " "))
