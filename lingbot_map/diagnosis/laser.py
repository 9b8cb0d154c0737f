"""`check` for a bag with a 2D laser."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from lingbot_map.diagnosis.finding import Finding
from lingbot_map.diagnosis.wheels import wheel_findings
from lingbot_map.laser.stage import LaserOdometry
from lingbot_map.records.laser import LaserCapture
from lingbot_map.sensors.bag import Bag, Topic
from lingbot_map.sensors.laser_adapter import LaserAdapter
from lingbot_map.sensors.laser_bag import robot_messages
from lingbot_map.settings import Settings

CHECKED_SCANS = 1500


def laser_findings(bag: Bag, scans: Topic, settings: Settings) -> list[Finding]:
    adapter, odometry = LaserAdapter(settings), LaserOdometry()

    def captures() -> Iterator[LaserCapture]:
        for msgtype, message in robot_messages(bag, settings.adapter, scans):
            yield from adapter.add(msgtype, message)
        yield from adapter.flush()

    checked = list(islice(captures(), CHECKED_SCANS))
    T_odom_base = np.array([odometry.add(capture).estimate.T_odom_base for capture in checked])
    returns, way_up = np.median([len(each.points) for each in checked]), checked[0].T_base_laser[2, 2]
    text = f"A scan has about {returns:.0f} returns. The laser is {'upright' if way_up > 0 else 'upside down'}."
    findings = [Finding("laser", text)]
    findings += [Finding("laser", text, is_fault=True) for text in adapter.warnings() + odometry.warnings()]
    if any(len(each.T_wheels_base) for each in checked):
        rolled = [each.T_wheels_base[0] if len(each.T_wheels_base) else np.full((4, 4), np.nan) for each in checked]
        findings += wheel_findings(T_odom_base, np.array(rolled))
    return findings
