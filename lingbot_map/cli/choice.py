"""Which pipeline a bag needs. Only that one is imported."""

from lingbot_map.errors import InputError
from lingbot_map.pipeline import Localisation, Pipeline
from lingbot_map.sensors.bag import Bag
from lingbot_map.sensors.laser_bag import scan_topic
from lingbot_map.settings import Settings


def pipeline_for(bags: list[Bag], settings: Settings, has_poses: bool) -> type[Pipeline]:
    planar = [bag for bag in bags if scan_topic(bag, settings.adapter)]
    if 0 < len(planar) < len(bags):
        raise InputError(f"{planar[0].path} is of a 2D laser and another bag is not. Build a map for each sensor.")
    if planar:
        from lingbot_map.laser_pipeline import LaserPipeline

        return LaserPipeline
    if has_poses:
        from lingbot_map.given_pipeline import GivenPipeline

        return GivenPipeline
    return Pipeline


def localisation_for(bag: Bag, settings: Settings) -> type[Localisation]:
    if not scan_topic(bag, settings.adapter):
        return Localisation
    from lingbot_map.laser_pipeline import LaserLocalisation

    return LaserLocalisation
