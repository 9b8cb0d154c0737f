"""Filmed drives for the camera's tests. Each is rendered once."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from lingbot_map.geometry.se3 import inverse
from lingbot_map.odometry.stage import Odometry
from lingbot_map.preprocess.stage import Preprocess
from lingbot_map.sensors.adapter import Adapter
from lingbot_map.sensors.messages import CAMERA_INFO, IMAGE
from lingbot_map.settings import AdapterSettings, OdometrySettings, PreprocessSettings
from lingbot_map.simulation.camera import HUES, TUNNEL, FilmedDrive, Pinhole, Straight
from lingbot_map.simulation.messages import write_bag
from lingbot_map.simulation.routes import Loop
from lingbot_map.vision.joining import Joiner

pytest.importorskip("cv2")

SMALL = Pinhole(240, 180)
IN_TUNNEL = FilmedDrive(7.0, TUNNEL, Straight(), camera=SMALL, van=(4.0, -1.0, 0.3, 8.0, 1.0, 2.4), van_from_s=5.5)
IN_HALL = FilmedDrive(2.5, route=Loop(rest_s=None), camera=SMALL)


@cache
def hall_messages():
    return list(IN_HALL.messages())


def hall_bag(folder, alter=lambda each: each):
    """`alter` may change a recorded message, or return None to leave it out."""
    write_bag(folder, filter(None, map(alter, hall_messages())))
    return folder


@cache
def tunnel_sweeps():
    """Prepared, with their views."""
    from lingbot_map.vision.stage import Camera

    adapter, preprocess, camera = Adapter(AdapterSettings()), Preprocess(PreprocessSettings(), "dense"), Camera()
    joiner, captures = Joiner(adapter.mounts), []
    for each in IN_TUNNEL.messages():
        if each.msgtype == CAMERA_INFO:
            camera.info = each.message
        elif each.msgtype == IMAGE:
            joiner.add(camera.add(each.message))
        else:
            captures += adapter.add(each.msgtype, each.message)
    return [joiner.joined(preprocess.add(capture)) for capture in captures]


def tracked(sweeps, alter=lambda view: view):
    """The stage and its estimates. `alter` may change a view, or return None to leave it out."""
    odometry = Odometry(OdometrySettings())
    sweeps = (replace(each, views=tuple(filter(None, map(alter, each.views)))) for each in sweeps)
    results = [result for each in sweeps for result in odometry.add(each)] + odometry.flush()
    return odometry, [each.estimate for each in results]


def errors_along_m(estimates):
    ours = np.array([each.T_odom_base for each in estimates])
    truth = IN_TUNNEL.T_world_base([each.stamp_ns for each in estimates])
    return np.abs(truth[0] @ inverse(ours[0]) @ ours - truth)[:, 0, 3]


def has_own_hue(points_world, rgb, boxes):
    """Whether each point has the hue of a box that it lies on."""
    boxes, xyz = np.array(boxes), points_world[:, None]
    is_on = np.maximum(boxes[:, :3] - xyz, xyz - boxes[:, 3:]).max(axis=2) < 0.1
    hues = (rgb @ (HUES / np.linalg.norm(HUES, axis=1, keepdims=True)).T).argmax(axis=1)
    return (is_on & (np.arange(len(boxes)) % len(HUES) == hues[:, None])).any(axis=1)
