"""Why a result needs a person's eye."""

from collections.abc import Collection
from enum import StrEnum

FAILED_ALONE = "Analysing this image failed, even on its own. Save it again as a JPEG, and send that."
CANCELLED = "The analysis was cancelled. Retry it, or send the file again."
NOT_UNPACKED = "The zip was not unpacked to its end. Send it again, or unpack it and send its files."
OUTLINE_REJECTED = "A reviewer rejected the outline. Correct it, or take the photograph again."


class Status(StrEnum):
    PENDING = "pending"
    OK = "ok"
    NEEDS_REVIEW = "needs_review"
    REJECTED = "rejected"


class Concern(StrEnum):
    NOT_SKIN = "not_skin"
    NO_LESION = "no_lesion"
    TOO_SMALL = "too_small"
    LOW_CONFIDENCE = "low_confidence"
    NO_CONFIDENCE = "no_confidence"
    PICKED = "picked"
    REJECTED_BEFORE = "rejected_before"
    SEVERAL_LESIONS = "several_lesions"
    HOLES_FILLED = "holes_filled"
    CUT_OFF = "cut_off"
    BLURRED = "blurred"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    GREYSCALE = "greyscale"
    UNFAMILIAR = "unfamiliar"
    NOT_DERMOSCOPIC = "not_dermoscopic"
    DARK_SKIN = "dark_skin"
    PROFILE_MISMATCH = "profile_mismatch"


NOT_CLASSIFIED = frozenset(
    {Concern.NOT_SKIN, Concern.NO_LESION, Concern.TOO_SMALL, Concern.NOT_DERMOSCOPIC, Concern.GREYSCALE}
)
"""The classifier has seen only dermoscopic lesions in colour; of anything else its output means nothing."""

_WORDS = {
    Concern.NOT_SKIN: "This does not look like a picture of skin.",
    Concern.NO_LESION: "No lesion was found.",
    Concern.TOO_SMALL: "The lesion is too small in the picture to measure.",
    Concern.LOW_CONFIDENCE: "Confidence in the outline is low.",
    Concern.NO_CONFIDENCE: "This method cannot tell when its outline is wrong.",
    Concern.PICKED: "A person picked this lesion, but has not checked its outline.",
    Concern.REJECTED_BEFORE: "A reviewer rejected an earlier outline of this image.",
    Concern.SEVERAL_LESIONS: "There may be several lesions; only the largest is measured.",
    Concern.HOLES_FILLED: "The mask had large holes, which are measured as lesion.",
    Concern.CUT_OFF: "The lesion is cut off by the frame, so its measurements are partial.",
    Concern.BLURRED: "The picture is blurred, or too grainy to show fine detail.",
    Concern.TOO_DARK: "The picture is underexposed.",
    Concern.TOO_BRIGHT: "The picture is overexposed.",
    Concern.GREYSCALE: "The picture is greyscale, so colour is not measured.",
    Concern.UNFAMILIAR: "The picture is unlike the dermoscopic images on which Cutis was validated.",
    Concern.NOT_DERMOSCOPIC: "Phone and other clinical photos are outside what was validated.",
    Concern.DARK_SKIN: "Skin types V and VI are outside what was validated.",
    Concern.PROFILE_MISMATCH: "The device's profile is for another image size, so there are no millimetres.",
}


def in_words(concerns: Collection[Concern]) -> str:
    return " ".join(words for concern, words in _WORDS.items() if concern in concerns)
