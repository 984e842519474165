import numpy as np
import pytest

import garlic_gpu
from garlic_gpu.detector import geometry
from tests.toys import DEPTHS, FRONT, ILD

X0 = np.cumsum(ILD.barrel.layer_x0)


def depth_of(point, detector=ILD):
    packed = geometry.pack_geometry(detector)
    radius = geometry.apothem(packed, *point[:2])
    layer = geometry.surface_layer(packed, radius, point[2])
    return geometry.true_depth(packed, radius, point[2], np.linalg.norm(point), layer)


def march(point, detector):
    """Layers and radiation lengths met in small steps from the origin."""
    barrel, endcap = detector.barrel, detector.endcap
    steps = np.linspace(0, 1.00001, 40_000)[:, None] * point
    radius, z = (steps[:, :2] @ geometry.face_normals(detector)).max(axis=1), np.abs(steps[:, 2])
    in_barrel = (radius >= barrel.inner_radius) & (z <= barrel.half_length)
    in_endcap = ~in_barrel & (z >= endcap.z) & (radius <= endcap.outer_radius)
    layers = depth = 0
    for stack, inside, coordinate, front in (
        (barrel, in_barrel, radius, barrel.inner_radius),
        (endcap, in_endcap, z, endcap.z),
    ):
        crossed = np.array(stack.layer_depth) <= (coordinate[inside] - front).max(initial=0)
        layers += crossed.sum()
        depth += np.array(stack.layer_x0)[crossed].sum() * np.linalg.norm(point) / coordinate[-1]
    return layers - 1, depth


def test_depth_grows_with_the_angle_of_incidence():
    x = FRONT + DEPTHS[9]
    assert depth_of(np.array([x, 0, 0])) == (9, pytest.approx(X0[9]))
    assert depth_of(np.array([x, 0, x])) == (9, pytest.approx(X0[9] * np.sqrt(2)))
    assert depth_of(np.array([0, 500, -ILD.endcap.z - DEPTHS[29]]))[0] == 29


def test_a_hit_in_a_stave_that_overhangs_the_next_face_takes_that_faces_depth():
    # In layer 0 of the stave at +x, but as deep behind the face at 45 degrees as layer 15.
    x = FRONT + DEPTHS[0]
    assert depth_of(np.array([x, (FRONT + DEPTHS[15]) * np.sqrt(2) - x, 0]))[0] == 15


@pytest.mark.parametrize("name", ["ild", "cld", "sid"])
def test_depth_agrees_with_marching_along_the_line_of_flight_through_the_overlap(name):
    detector, random = garlic_gpu.load_detector(name), np.random.default_rng(2)
    barrel, endcap, packed = detector.barrel, detector.endcap, geometry.pack_geometry(detector)
    normal, behind_other_part = geometry.face_normals(detector)[:, 1], 0
    for _ in range(150):
        layer = random.integers(15)
        if random.random() < 0.5:
            radius, z = barrel.inner_radius + barrel.layer_depth[layer], barrel.half_length - random.uniform(0, 250)
        else:
            radius, z = endcap.outer_radius - random.uniform(0, 400), endcap.z + endcap.layer_depth[layer]
        point = np.array([*(radius * normal), z])
        (pseudo_layer, depth), (layers, material) = depth_of(point, detector), march(point, detector)
        assert abs(pseudo_layer - min(layers, 62)) <= 1
        assert depth == pytest.approx(material, abs=2.3)  # a thick layer, met obliquely
        if pseudo_layer > layer:
            behind_other_part += 1
            assert geometry.near_overlap(packed, *(point / np.linalg.norm(point)), 0.0)
    assert behind_other_part >= 10


def test_the_papers_layer_counts_follow_from_the_default_depths():
    config = garlic_gpu.Config()
    assert geometry.layers_within(ILD, config.seeds.max_depth_x0) == 12
    assert geometry.layers_within(ILD, config.cores.first_stack_x0) == 20
