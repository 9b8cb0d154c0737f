"""Small simulated scenes, seen from true poses, for the tests of the map."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from lingbot_map.export.stage import Export
from lingbot_map.geometry.se3 import inverse, pose
from lingbot_map.occupancy.stage import Occupancy
from lingbot_map.preprocess.sampling import voxel_samples
from lingbot_map.records.sensing import Sweep
from lingbot_map.records.tracking import Estimate, Health, Matches, Registered
from lingbot_map.settings import ExportSettings, OccupancySettings, Settings
from lingbot_map.simulation.world import cast_beams

START_NS, SWEEP_NS = 1_700_000_000_000_000_000, 100_000_000
OFF_GRID = (0.013, 0.021, 0.034)  # the odom frame is shifted by this, so that no surface lies on a cell's border


def turned(roll=0.0, pitch=0.0, yaw=0.0, xyz=(0.0, 0.0, 0.0)):
    return pose(Rotation.from_euler("xyz", (roll, pitch, yaw), degrees=True).as_matrix(), xyz)


def directions(azimuths, elevations):
    level = np.cos(elevations)
    return np.column_stack([level * np.cos(azimuths), level * np.sin(azimuths), np.sin(elevations)])


def spinning(rings=16, lowest_deg=-15.0, highest_deg=15.0, firings=900):
    def beams(rng):
        azimuths = np.repeat((np.arange(firings) + rng.random()) * 2 * np.pi / firings, rings)
        ring = np.tile(np.arange(rings), firings)
        return directions(azimuths, np.radians(np.linspace(lowest_deg, highest_deg, rings))[ring]), ring

    return beams


VLP_16 = spinning()


def scattered(rng):
    """As a Livox Mid-360: no rings and no order."""
    count = 20_000
    return directions(rng.uniform(0, 2 * np.pi, count), np.radians(rng.uniform(-7, 52, count))), np.zeros(count)


def estimate_at(sweep, T_odom_base, tracking=True):
    health = Health(tracking, True, 1.0, 0.01, 0.0, 0.0, 1, 0.0, 0.0)
    zeros = np.zeros(3)
    stamp_ns = START_NS + sweep * SWEEP_NS
    return Estimate(
        stamp_ns, "base_link", T_odom_base, np.eye(4), np.zeros(6), np.eye(6), np.eye(6), zeros, zeros, health
    )


def samples_of(sweep):
    points = voxel_samples(sweep.points, sweep.times_s, 0.4).points
    return Matches(points, 0, np.zeros(len(points), np.float32))


def path(*stops, step_m=0.15):
    """Level poses along straight lines between (x, y) or (x, y, z) stops."""
    stops = np.array([(*stop, 0.0)[:3] for stop in stops])
    along = np.r_[0.0, np.linalg.norm(np.diff(stops, axis=0), axis=1).cumsum()]
    marks = np.arange(0.0, along[-1], step_m)
    return [pose(np.eye(3), xyz) for xyz in np.column_stack([np.interp(marks, along, axis) for axis in stops.T])]


def riding(poses, height_at):
    """The poses, set down on ground whose height depends on x."""

    def set_down(x, y):
        pitch = -np.degrees(np.arctan((height_at(x + 0.3) - height_at(x - 0.3)) / 0.6))
        return turned(pitch=pitch, xyz=(x, y, height_at(x)))

    return [set_down(*each[:2, 3]) for each in poses]


@dataclass
class Scene:
    boxes: list
    slabs: tuple = ()  # pairs of a pose and a box in that pose's frame
    movers: object = None  # from the number of a sweep to more boxes
    body: tuple = ()  # boxes in the base frame
    mount: tuple = (0.0, 0.0, 0.0, (0.0, 0.0, 0.6))
    beams: object = VLP_16
    spoil: object = None  # changes a sweep's ranges in place

    def sweeps(self, poses):
        rng, T_base_lidar = np.random.default_rng(0), turned(*self.mount)
        for sweep, T_world_base in enumerate(poses):
            T_world_base = T_world_base @ turned(*rng.normal(0.0, 0.2, 2))  # a chassis shakes
            beams, rings = self.beams(rng)
            ranges = self._cast(T_world_base @ T_base_lidar, beams, sweep) + rng.normal(0.0, 0.015, len(beams))
            if self.spoil:
                self.spoil(ranges, rng)
            kept = ranges < 100
            points = (beams[kept] * ranges[kept, None]).astype(np.float32)
            zeros = np.zeros(len(points), np.float32)
            estimate = estimate_at(sweep, pose(np.eye(3), OFF_GRID) @ T_world_base)
            cloud = Sweep(estimate.stamp_ns, "lidar", points, zeros, zeros + 40, rings[kept].astype(np.uint8))
            yield Registered(estimate, cloud, T_base_lidar, np.zeros(3), samples_of(cloud))

    def _cast(self, T_world_lidar, beams, sweep):
        upright = [*self.boxes, *(self.movers(sweep) if self.movers else ())]
        slabs = [*self.slabs, *((T_world_lidar @ inverse(turned(*self.mount)), box) for box in self.body)]
        ranges = []
        for T_world_group, boxes in [(np.eye(4), upright), *((T, [box]) for T, box in slabs)]:
            T = inverse(T_world_group) @ T_world_lidar
            ranges.append(cast_beams(np.array(boxes, float), T[None, :3, 3].copy(), (beams @ T[:3, :3].T)[None])[0])
        return np.min(ranges, axis=0)


def mapped(sweeps, export=None, **occupancy_settings):
    """The export stage after it has been given these sweeps."""
    settings = Settings(occupancy=OccupancySettings(**occupancy_settings), export=ExportSettings(**export or {}))
    occupancy, export = Occupancy(settings.occupancy), Export(settings)
    for registered in sweeps:
        export.add_estimate(registered.estimate)
        if update := occupancy.add(registered):
            export.add_map(update)
    if update := occupancy.flush():
        export.add_map(update)
    return export


def moved(registered, T_odom_old):
    """The sweep with a wrong pose."""
    estimate = replace(registered.estimate, T_odom_base=T_odom_old @ registered.estimate.T_odom_base)
    return replace(registered, estimate=estimate)


def area(grid, x0, y0, x1, y1):
    """The cells whose middles lie in a rectangle of the world. Outside the grid they are unknown."""
    corner = np.subtract(grid.origin_xy_m, OFF_GRID[:2])
    first = np.ceil((np.array((x0, y0)) - corner) / grid.resolution_m - 0.5).astype(int)
    last = np.ceil((np.array((x1, y1)) - corner) / grid.resolution_m - 0.5).astype(int)
    pad = max(0, *-first, *(last - grid.cells.shape[::-1]))
    cells = np.pad(grid.cells, pad, constant_values=-1)[first[1] + pad : last[1] + pad, first[0] + pad : last[0] + pad]
    assert cells.size
    return cells


def share(cells, value):
    return np.mean(cells == value)


def within(cloud, box):
    """The points of a cloud that lie in a box of the world."""
    points = cloud[:, :3] - OFF_GRID
    return points[((points > box[:3]) & (points < box[3:])).all(axis=1)]
