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
    estimates, unknown = [odometry.add(capture).estimate for capture in checked], np.full((4, 4), np.nan)
    T_odom_base = np.array([each.T_odom_base if each.health.tracking else unknown for each in estimates])
    returns, way_up = np.median([len(each.points) for each in checked]), checked[0].T_base_laser[2, 2]
    text = f"A scan has about {returns:.0f} returns. The laser is {'upright' if way_up > 0 else 'upside down'}."
    findings = [Finding("laser", text)]
    findings += [Finding("laser", text, is_fault=True) for text in adapter.warnings() + odometry.warnings()]
    if any(len(each.T_wheels_base) for each in checked):
        rolled = [each.T_wheels_base[0] if len(each.T_wheels_base) else unknown for each in checked]
        findings += wheel_findings(T_odom_base, np.array(rolled))
    return findings
