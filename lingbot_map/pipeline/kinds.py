"""The stages that differ between a 3D LiDAR and a 2D laser. A run imports only those of its own sensor."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from lingbot_map.pipeline.attempt import Attempt
from lingbot_map.records.project import Project
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import GraphSettings, OccupancySettings

if TYPE_CHECKING:
    from lingbot_map.graph.laser.localiser import LaserLocaliser
    from lingbot_map.graph.laser.stage import LaserGraph
    from lingbot_map.graph.localiser import Localiser
    from lingbot_map.graph.stage import Graph
    from lingbot_map.occupancy.laser import LaserOccupancy
    from lingbot_map.occupancy.stage import Occupancy


def placed_sweeps(attempt: Attempt, on_lost: Callable[[], None] | None = None) -> Iterator[Registered]:
    if attempt.recording.is_planar:
        from lingbot_map.pipeline.laser import laser_sweeps

        return laser_sweeps(attempt)
    from lingbot_map.pipeline.lidar import lidar_sweeps

    return lidar_sweeps(attempt, on_lost)


def graph_for(is_planar: bool, settings: GraphSettings, project: Project | None) -> "Graph | LaserGraph":
    if is_planar:
        from lingbot_map.graph.laser.stage import LaserGraph

        return LaserGraph(settings, project)
    from lingbot_map.graph.stage import Graph

    return Graph(settings, project)


def occupancy_for(
    is_planar: bool, settings: OccupancySettings
) -> "tuple[Occupancy | LaserOccupancy, Callable[[], None]]":
    """The stage, and what loads its kernels."""
    if is_planar:
        from lingbot_map.occupancy import laser

        return laser.LaserOccupancy(settings), laser.warm_up
    from lingbot_map.occupancy import stage

    return stage.Occupancy(settings), stage.warm_up


def localiser_for(project: Project) -> "Localiser | LaserLocaliser":
    graph = project.head.graph
    if graph.is_planar:
        from lingbot_map.graph.laser import localiser, places

        return localiser.LaserLocaliser(places.Places(project), graph)
    from lingbot_map.graph.localiser import Localiser
    from lingbot_map.graph.places import Places

    return Localiser(Places(project), graph)
