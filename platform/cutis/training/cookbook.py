"""The recipes by name: Cutis's own, each paper's, and each paper's cut down for a CPU."""

from typing import Any

from cutis.errors import CutisError
from cutis.models.classes import THREE_CANCERS
from cutis.training.recipes import Augmentation, Recipe


def _own_classifier(**settings: Any) -> Recipe:
    augmentation = Augmentation(zoom=(0.95, 1.45), colour=0.09, artefacts=0.2)
    return Recipe(task="classification", early_size=(160, 128), augmentation=augmentation, **settings)


def _paper(**settings: Any) -> Recipe:
    """The papers use none of what Cutis's own recipes add."""
    plain = {
        "task": "segmentation",
        "refinement": "none",
        "optimiser": "adam",
        "learning_rate": 1e-3,
        "schedule": "constant",
        "weight_decay": 0,
        "averaged": False,
        "label_smoothing": 0,
        "sampling": "natural",
        "batch_size": 16,
        "check_every": 100,
        "patience": 15,
    }
    return Recipe(**plain | settings)


def _paper_4_segmenter(architecture: str, *losses: str, **settings: Any) -> Recipe:
    return _paper(
        architecture=architecture,
        input_size=(256, 256),
        epochs=100,
        losses=losses,
        augmentation={"mirror": 0.5, "flip": 0.5, "tilt": 0.5, "inpaint": 0.4},
        **settings,
    )


def _paper_4_classifier(encoder: str, side: int, encoder_rate: float, **settings: Any) -> Recipe:
    transforms = ("centre_crop", "rotate", "grid_distortion", "mirror", "flip", "optical_distortion", "affine")
    return _paper(
        task="classification",
        architecture="plain",
        encoder=encoder,
        encoder_rate=encoder_rate,
        input_size=(side, side),
        epochs=150,
        batch_size=32,
        sampling="oversampled",
        augmentation=dict.fromkeys(transforms, 0.1),
        **settings,
    )


_CLASSIFIERS = {
    "vgg16": ("vgg16.tv_in1k", 224, 0.05),
    "resnet50": ("resnet50.tv_in1k", 224, 0.15),
    "inception-v3": ("inception_v3.tv_in1k", 299, 0.3),
}

RECIPES = {
    "segmenter": Recipe(
        task="segmentation",
        early_size=(160, 128),
        early_share=0.55,
        steps=8000,
        batch_size=12,
        learning_rate=1.5e-3,
        augmentation=Augmentation(zoom=(0.65, 1.45), colour=0.15, artefacts=1, bare_skin=0.05),
    ),
    "mobilenet": _own_classifier(early_share=0.75, steps=4400, batch_size=32, learning_rate=1.2e-3),
    "efficientnet": _own_classifier(
        encoder="tf_efficientnet_b0.ns_jft_in1k", early_share=0.85, steps=2800, batch_size=24, learning_rate=1e-3
    ),
    "hybrid": _paper(
        encoder="mobilenetv3_small_100.lamb_in1k",
        enhanced=True,
        refinement="hysteresis",
        epochs=100,
        learning_rate=1e-4,
        weight_decay=1e-5,
        losses=("cross_entropy", "dice"),
        augmentation={},
    ),
    "deeplabv3plus": _paper(
        architecture="deeplabv3plus",
        encoder="resnet50.tv_in1k",
        input_size=(224, 224),
        epochs=30,
        optimiser="sgd",
        weight_decay=5e-4,
        losses=("cross_entropy",),
        augmentation={"shift": 0.5, "rotate": 0.5, "scale": 0.5, "jitter": 0.5},
    ),
    "resunet": _paper(
        architecture="resunet",
        input_size=(128, 128),
        epochs=20,
        losses=("dice",),
        augmentation={"rotate": 0.5, "scale": 0.5, "mirror": 0.5},
    ),
    "unet": _paper_4_segmenter("unet", "focal", "ms_ssim", "jaccard"),
    "segnet": _paper_4_segmenter("segnet", "cross_entropy"),
    "deeplabv3": _paper_4_segmenter("deeplabv3", "focal", "ms_ssim", "jaccard", encoder="resnet50.tv_in1k"),
    **{name: _paper_4_classifier(*settings) for name, settings in _CLASSIFIERS.items()},
    **{f"{name}-3": _paper_4_classifier(*settings, classes=THREE_CANCERS) for name, settings in _CLASSIFIERS.items()},
}

ENSEMBLES = {
    "classifier": ("mobilenet", "efficientnet"),
    "ensemble": ("unet", "segnet", "deeplabv3"),
    "ensemble-classifier": tuple(_CLASSIFIERS),
    "ensemble-classifier-3": tuple(f"{name}-3" for name in _CLASSIFIERS),
}

_REDUCED: dict[str, dict[str, Any]] = {
    "hybrid": {"steps": 2300, "learning_rate": 1e-3},
    "deeplabv3plus": {"steps": 430, "input_size": (96, 96), "learning_rate": 1e-2},
    "resunet": {"steps": 2000, "input_size": (96, 96), "width": 12},
    "unet": {"steps": 1550, "input_size": (96, 96), "width": 16},
    "segnet": {"steps": 1900, "input_size": (96, 96), "width": 16},
    "deeplabv3": {"steps": 600, "input_size": (128, 128), "encoder": "resnet18.a1_in1k"},
    "vgg16": {"steps": 650, "input_size": (64, 64), "batch_size": 16},
    "resnet50": {"steps": 640, "input_size": (112, 112), "batch_size": 16},
    "inception-v3": {"steps": 600, "input_size": (139, 139), "batch_size": 16},
}
"""Each takes about 20 minutes of one core. So few steps need a rate that falls to zero."""


def find_recipe(name: str, reduced: bool = False) -> Recipe:
    if name not in RECIPES:
        raise CutisError(f"There is no recipe {name}. Choose one of {', '.join([*RECIPES, *ENSEMBLES])}.")
    if not reduced:
        return RECIPES[name]
    if not (changes := _REDUCED.get(name.removesuffix("-3"))):
        raise CutisError(f"{name} is made for a CPU already. Leave out --reduced.")
    return RECIPES[name].changed(**changes, schedule="cosine", check_every=changes["steps"] // 5)


ANT_IMAGES = {False: 30_000, True: 2_000}
"""How many images an ant trains on, by whether the search is reduced. The first is about the paper's 20 epochs."""


def ant_recipe(reduced: bool) -> Recipe:
    recipe = find_recipe("resunet", reduced)
    return recipe.changed(input_size=(64, 64), width=8) if reduced else recipe
