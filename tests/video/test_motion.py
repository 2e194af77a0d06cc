import numpy as np
import pytest

from pseudoformer_mm.video import motion
from pseudoformer_mm.video.decoding import Frame

from .planted import texture

SCENERY, THING = texture(np.random.default_rng(0), 192, 192, 12), texture(np.random.default_rng(1), 40, 40, 8)


def cues(images, step=1 / 16):
    frames = [Frame(index * step, (index + 1) * step, image, np.asarray) for index, image in enumerate(images)]
    values = motion.MotionCues()(frames).reshape(len(motion.REGIONS), len(motion.SPEEDS), motion.DIRECTIONS)
    return dict(zip(motion.REGIONS, values, strict=True))


def moving_thing(dx, dy, count=5):
    """It starts in the top left quarter."""
    images = np.repeat(SCENERY[None], count, axis=0)
    for index, image in enumerate(images):
        image[24 + index * dy :, 24 + index * dx :][:40, :40] = THING
    return images


@pytest.mark.parametrize(('dx', 'dy', 'direction'), [(4, 0, 0), (0, 4, 4), (-4, 0, 8), (0, -4, 12), (3, 3, 2)])
def test_direction_and_place(dx, dy, direction):
    found = cues(moving_thing(dx, dy))
    assert found['whole'][1].argmax() == direction
    assert found['left'].max() > 5 * found['right'].max()
    assert found['top'].max() > 5 * found['bottom'].max()
    assert found['camera'].max() < 0.01


def test_a_pan_is_the_cameras_motion():
    found = cues([np.roll(SCENERY, -4 * index, axis=1) for index in range(5)])
    assert found['camera'][0].argmax() == 8
    assert found['camera'][0, 8] > 0.95
    assert found['whole'][1].max() < 0.1


def test_the_frame_rate_does_not_change_a_speed():
    fast, slow = cues(moving_thing(2, 0), step=1 / 16), cues(moving_thing(4, 0, count=3), step=1 / 8)
    assert fast['whole'] == pytest.approx(slow['whole'], abs=0.05)


@pytest.mark.parametrize('images', [[SCENERY], [SCENERY] * 5, [SCENERY[:4]] * 2, [SCENERY[:, :4].copy()] * 2])
def test_stillness(images):
    assert np.max(list(cues(images).values())) < 1e-3
