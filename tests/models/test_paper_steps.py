from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal
from skimage.filters import apply_hysteresis_threshold

from cutis.demo import draw_lesion
from cutis.enhancement import hybrid
from cutis.enhancement.fusion import field_of_view
from cutis.errors import CutisError
from cutis.segmentation import level_set, refinement, views
from cutis.segmentation.classical import hk_ls
from cutis.segmentation.overlap import jaccard
from cutis.training.colony import PAPER_SPACE, Colony
from cutis.training.losses import LOSSES
from cutis.training.recipes import Transform
from cutis.training.transforms import transformed

ROWS, COLUMNS = np.ogrid[:96, :128]
RADIUS = np.hypot(ROWS - 40, COLUMNS - 70)


def test_the_wiener_filter_is_scipys():
    grey = np.random.default_rng(0).normal(100, 10, (40, 40)).astype(np.float32)
    inner = np.s_[2:-2, 2:-2]
    np.testing.assert_allclose(
        hybrid.wiener(grey, 80)[inner], signal.wiener(grey.astype(float), 5, 80)[inner], atol=0.01
    )


def test_diffusion_smooths_noise_and_keeps_an_edge():
    step = np.where(RADIUS < 25, 60, 200).astype(np.float32)
    noisy = step + np.random.default_rng(0).normal(0, 5, step.shape).astype(np.float32)
    assert abs(hybrid.diffuse(noisy) - step).mean() < 0.4 * abs(noisy - step).mean()


def test_hysteresis_grows_markers_and_invents_no_lesion():
    probability = np.select([RADIUS < 4, RADIUS < 15, RADIUS < 25], [0, 0.9, 0.35], 0.02).astype(np.float32)
    probability[80:90, :20], probability[:5, :5] = 0.5, 0.9
    expected = ndimage.binary_fill_holes(apply_hysteresis_threshold(probability, 0.3, 0.6))
    expected[:5, :5] = False
    assert (refinement.hysteresis(probability) == expected).all()
    assert not refinement.hysteresis(probability / 2).any()


def test_the_five_views_are_undone_before_they_are_averaged():
    pixels = np.repeat(np.where(RADIUS < 20, 255, 0).astype(np.uint8)[..., None], 3, 2)
    merged = views.merge_views([view[..., 0] / np.float32(255) for view in views.five_views(pixels)])
    assert jaccard(merged > 0.7, RADIUS < 20) > 0.97


@given(st.sets(st.sampled_from(Transform.__args__)), st.integers(0, 99))
def test_a_transformed_mask_stays_on_its_lesion(names, seed):
    pixels = np.repeat(np.where(RADIUS < 25, 0, 200).astype(np.uint8)[..., None], 3, 2)
    chances = dict.fromkeys(sorted(names - {"inpaint"}), 1)
    moved, target = transformed(pixels, (RADIUS < 25).astype(np.float32), chances, np.random.default_rng(seed))
    assert jaccard(moved[..., 0] < moved.max() / 2, target > 0.5) > 0.98


@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_is_zero_when_right_and_grows_with_the_error(name):
    mask = torch.from_numpy(RADIUS < 25).float()[None]
    right, near, far = (float(LOSSES[name](40 * mask.roll(shift, 2) - 20, mask)) for shift in (0, 4, 20))
    assert right < 0.001 < near < far


def test_the_level_set_settles_on_an_edge_where_the_plain_one_ends():
    edges = level_set.edge_indicator(np.where(RADIUS < 25, 0, 255).astype(np.float32))
    fast, plain = (solve(RADIUS < 35, edges, 3) for solve in (level_set.evolve, level_set.evolve_plainly))
    assert jaccard(fast, RADIUS < 27) > 0.85
    assert jaccard(fast, plain) > 0.85


def test_hk_ls_is_not_misled_by_a_vignette():
    pixels, truth = draw_lesion(3, (512, 384))
    rows, columns = np.ogrid[-192:192, -256:256]
    pixels[np.hypot(rows, columns) > 230] = 5
    assert not field_of_view(pixels)[:20, :20].any()
    assert jaccard(hk_ls(pixels), truth) > 0.8


def fitness(choice):
    return -abs(np.log10(choice["learning_rate"]) + 2) - abs(choice["depth"] - 5) / 2 - choice["batch_size"] / 64


def test_pheromone_leads_later_ants_to_better_paths():
    with ThreadPoolExecutor(1) as executor:
        guided, blind = (
            np.mean([
                ant.fitness
                for seed in range(40)
                for ant in Colony(PAPER_SPACE, guided=guided, seed=seed).search(fitness, executor)
                if ant.round > 1
            ])
            for guided in (True, False)
        )  # fmt: skip
    assert guided > blind + 0.05


def test_a_search_resumes_without_repeating_an_ant(tmp_path):
    calls, colony, journal = [], Colony(PAPER_SPACE), tmp_path / "search.json"

    def counted(choice):
        calls.append(choice)
        return fitness(choice)

    def interrupt(ant):
        if ant.round == 2:
            raise InterruptedError

    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(InterruptedError):
            colony.search(fitness, executor, journal, report=interrupt)
        assert colony.search(counted, executor, journal) == colony.search(fitness, executor)
        assert len(calls) == 12 - 5
        with pytest.raises(CutisError, match="other settings"):
            colony.search(fitness, executor, journal, context="other data")
