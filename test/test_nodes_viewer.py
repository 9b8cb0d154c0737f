"""The viewer node beside a live run."""

import re
import signal

import numpy as np
from live_robot import COMPOSED, halves
from numpy.testing import assert_allclose
from pages import Visitor


def test_a_page_sees_the_run_and_saves_it(robot, drive, messages):
    robot.start_nodes([*COMPOSED, ["viewer"]], "-p", "viewer.port:=0")
    assert not robot.node.count_subscribers("/lingbot/sweep")
    with Visitor(re.search(r"Open (\S+)", robot.log())[1]) as visitor:
        visitor.send(wishes={"view": [0, -9, -9, 9, 9], "cloud": True})
        robot.wait(lambda: robot.node.count_subscribers("/lingbot/cloud"))
        robot.connect()
        robot.play(halves(messages, 3.0)[0])
        latest = {}
        while not latest.keys() >= {"robot", "tile", "path", "mount", "cloudOffer", "health"}:
            latest |= {each["kind"]: each for each in visitor.until("over")}
        assert_allclose(latest["mount"]["pose"], drive.T_base_lidar, atol=1e-6)
        assert latest["robot"]["count"] == 1500 and np.ptp(latest["robot"]["points"][:, 0]) > 10
        visitor.until("health", lambda health: float(health["figures"].get("Sweeps", 0)) > 20)
        visitor.send(do="save")
        assert visitor.until("reply")[-1]["text"].startswith("Saved")
        assert (robot.output / "map.yaml").exists()
        robot.stop(signal.SIGINT)
