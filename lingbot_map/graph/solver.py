"""The poses of the keyframes that agree best with the odometry and the loops.

Gravity gives roll and pitch without drift, so only x, y, z and yaw are solved for.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_matrix, csgraph, diags, linalg

from lingbot_map.arrays import Floats, Ints
from lingbot_map.geometry.level import level_pose, steps_between, wrapped, yawed
from lingbot_map.records.graph import PoseGraph

ODOMETRY_NOISE = np.array([0.002, 0.002, 0.002, 0.0003])  # metres and radians, over one metre
LASER_NOISE = np.array([0.006, 0.006, 0.006, 0.002])  # likewise, of a 2D laser
TRUSTING_ROUNDS, ROUNDS, SETTLED = 3, 12, 1e-5
LASER_SETTLED = 2e-3
SLACK_PER_SLIDE = 40.0  # a slide leaves as much doubt about a place as this many times the way
NUDGED_M = 3.0  # the slack that a nudge takes the keyframe to have
OUTLIER_CHI2 = 50.0  # a loop that is this far off has half its weight


def level_positions(graph: PoseGraph) -> Floats:
    return np.einsum("kij,kj->ki", graph.T_level_odom[graph.drives, :3, :3], graph.xyz_odom)


def map_poses(graph: PoseGraph) -> Floats:
    """(K, 4) each keyframe's position in the map, and the yaw of its level frame."""
    poses = graph.corrections.copy()
    poses[:, :3] += yawed(level_positions(graph), poses[:, 3])
    return poses


def path_lengths_m(graph: PoseGraph, keyframe: int) -> Floats:
    """The least slack between a keyframe and each other one, along drives and across loops."""
    chain, slack_m = _chain(graph)
    if graph.is_planar:
        slack_m += SLACK_PER_SLIDE * np.linalg.norm(graph.slides_m[chain[:, 1]], axis=1)
    ends = np.concatenate([chain, graph.loop_ends])
    lengths_m = np.concatenate([slack_m, np.linalg.norm(graph.loop_steps[:, :3], axis=1) + 0.01])
    edges = coo_matrix((lengths_m, ends.T.astype(np.int32)), shape=(len(graph.drives),) * 2)
    return csgraph.dijkstra(edges.tocsr(), directed=False, indices=keyframe)


def solved(graph: PoseGraph, trusting_rounds: int = TRUSTING_ROUNDS) -> tuple[PoseGraph, Floats]:
    """The graph with new corrections, and how far each loop is still off, as a chi-square."""
    chain, slack_m = _chain(graph)
    positions = level_positions(graph)
    ends = np.concatenate([chain, graph.loop_ends])
    driven = np.column_stack([positions[chain[:, 1]] - positions[chain[:, 0]], np.zeros(len(chain))])
    steps = np.concatenate([driven, graph.loop_steps])
    information = np.concatenate([_chain_information(graph, chain[:, 1], slack_m), graph.loop_information])
    is_loop = np.arange(len(ends)) >= len(chain)

    poses = map_poses(graph)
    for count in range(ROUNDS):
        errors = steps_between(poses[ends[:, 0]], poses[ends[:, 1]]) - steps
        errors[:, 3] = wrapped(errors[:, 3])
        chi2 = np.einsum("ei,eij,ej->e", errors, information, errors)
        is_doubted = is_loop & (count >= trusting_rounds)  # a new loop is far off until the graph has bent to it
        weights = 1 / (1 + is_doubted * chi2 / OUTLIER_CHI2)
        change = _gauss_newton_step(poses, ends, errors, information * weights[:, None, None])
        poses += change
        if count >= trusting_rounds and np.abs(change).max() < (LASER_SETTLED if graph.is_planar else SETTLED):
            break
    poses[:, :3] -= yawed(positions, poses[:, 3])
    return replace(graph, corrections=poses), chi2[is_loop]


def nudged(graph: PoseGraph) -> PoseGraph:
    """Far cheaper than solving: only the last loop's newer keyframe moves, as that loop and the odometry agree."""
    (older, newer), information = graph.loop_ends[-1], graph.loop_information[-1]
    ends, corrections = map_poses(graph)[[older, newer]], graph.corrections.copy()
    error = graph.loop_steps[-1] - steps_between(*ends)
    error[3:] = wrapped(error[3:])
    change = np.linalg.solve(
        information + _chain_information(graph, newer[None], np.array([NUDGED_M]))[0], information @ error
    )
    moved = ends[1] + np.append(yawed(change[:3], ends[0, 3]), change[3])
    corrections[newer] = moved - np.append(yawed(level_positions(graph)[newer], moved[3]), 0.0)
    return replace(graph, corrections=corrections)


def _chain_information(graph: PoseGraph, keyframes: Ints, slack_m: Floats) -> Floats:
    """Of the odometry that leads to each of these."""
    if not graph.is_planar:
        return np.diag(ODOMETRY_NOISE**-2) / slack_m[:, None, None]
    covariance, slides_m = np.diag(LASER_NOISE**2) * slack_m[:, None, None], graph.slides_m[keyframes]
    covariance[:, :2, :2] += slides_m[:, :, None] * slides_m[:, None]
    return np.linalg.inv(covariance)


def _chain(graph: PoseGraph) -> tuple[Ints, Floats]:
    """The keyframes that follow each other in a placed drive, and the slack between them."""
    first = np.flatnonzero((np.diff(graph.drives) == 0) & np.isfinite(graph.corrections[1:, 0]))
    return np.column_stack([first, first + 1]), np.diff(graph.slack_m)[first] + 0.01


def _gauss_newton_step(poses: Floats, ends: Ints, errors: Floats, information: Floats) -> Floats:
    starts = poses[ends[:, 0]]
    x, y = steps_between(starts, poses[ends[:, 1]])[:, :2].T
    by_end = level_pose(starts * [0, 0, 0, -1])
    by_start = -by_end
    by_start[:, 0, 3], by_start[:, 1, 3] = y, -x
    J = np.concatenate([by_start, by_end], axis=2)  # (edges, 4, 8)
    weighted = J.transpose(0, 2, 1) @ information
    unknowns = (4 * ends[:, :, None] + np.arange(4)).reshape(-1, 8)
    places = unknowns.repeat(8, axis=1).ravel(), np.tile(unknowns, 8).ravel()
    hessian = coo_matrix(((weighted @ J).ravel(), places), shape=(poses.size,) * 2)
    gradient = np.bincount(unknowns.ravel(), (weighted @ errors[:, :, None]).ravel(), poses.size)
    pins = np.where(np.arange(poses.size) < 4, 1e14, 1e-6)  # the first keyframe stays, as do any that have no edge
    return linalg.spsolve((hessian + diags(pins)).tocsc(), -gradient).reshape(-1, 4)
