from pathlib import Path

from cutis.features.catalogue import FEATURES

DOCS = Path(__file__).parents[1] / "docs"


def test_the_manual_gives_each_features_current_definition():
    manual = (DOCS / "features.md").read_text().replace("\\*", "*")
    listed = [feature for feature in FEATURES.values() if not feature.name.startswith("abrupt_eighth_")]
    assert [one.name for one in listed if f"| `{one.name}` | {one.unit} | {one.definition} |" not in manual] == []
