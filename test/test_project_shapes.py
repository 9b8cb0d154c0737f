from dataclasses import fields, replace

import numpy as np
import pytest

from lingbot_map.formats.project import read_project
from lingbot_map.formats.project_shapes import check_shapes


def spoilt(part):
    """The part with each of its arrays in turn cut or of another type."""
    for name in (each.name for each in fields(part)):
        if isinstance(array := getattr(part, name), np.ndarray):
            yield replace(part, **{name: array.astype(np.complex64)})
            yield replace(part, **{name: array[..., :1]})


def test_no_array_of_a_project_can_lie_about_its_shape(built):
    project = read_project(built)
    check_shapes(project)
    head, tile = project.head, project.tiles[0]
    heads = [*spoilt(head), *(replace(head, graph=graph) for graph in spoilt(head.graph))]
    tiles = [*spoilt(tile), replace(tile, anchor=10**9), replace(tile, marks=tile.marks + 9)]
    for each in (
        *(replace(project, head=head) for head in heads),
        *(replace(project, tiles=(tile,)) for tile in tiles),
        *(replace(project, keyframes=(keyframe,)) for keyframe in spoilt(project.keyframes[0])),
    ):
        with pytest.raises(ValueError, match=r"do not fit|out of range"):
            check_shapes(each)
