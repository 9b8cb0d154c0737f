"""What may be wrong with an IMU that no mount, unit or clock offset mends."""

from dataclasses import replace

from lingbot_map.calibration.fit import Evidence, Fit, best_fit
from lingbot_map.calibration.watch import TURNING_RAD_S

CLEARLY_BETTER, FAR_BETTER = 1.0, 3.0  # in a fit's cost, by a reliable track and by any other
MIRRORS = {  # by the signs of the gyro and the accelerometer; any other mirroring is one of these, turned
    (-1, 1): "its gyro turns the wrong way. Have its driver give rates by the right-hand rule",
    (1, -1): "its acceleration has the wrong sign. Have its driver give +9.8 m/s² upwards at rest",
    (-1, -1): "its axes are left-handed. Have its driver negate one of them",
}


def mirroring(evidence: Evidence, leads_ns: list[int], is_reliable: bool) -> str | None:
    """On a flat floor some mount nearly explains a mirrored IMU, and would mirror the map. So the mirrors compete."""
    fit, track, imu = evidence
    costs, most = {}, fit.cost - (CLEARLY_BETTER if is_reliable else FAR_BETTER)
    for (gyro_sign, accel_sign), flaw in MIRRORS.items():
        mirrored = replace(imu, gyro_rad_s=imu.gyro_rad_s * gyro_sign, accel_m_s2=imu.accel_m_s2 * accel_sign)
        rival = best_fit(track, mirrored, leads_ns, fit.xyz_given_m)
        if rival and rival.shows_turns and not rival.is_unfit and rival.cost < most:
            costs[flaw] = rival.cost
    return min(costs, key=costs.__getitem__, default=None)


def misfit(fit: Fit) -> str | None:
    gyro_is_unfit, accelerometer_is_unfit = fit.unfit_sensors
    if gyro_is_unfit and fit.motion[0] < TURNING_RAD_S and fit.misses[0] < 2 * fit.motion[0]:
        return None  # the gyro may be right to feel nothing: between near walls, the LiDAR alone wobbles
    if gyro_is_unfit:
        return "no mount, unit or clock offset makes its gyro agree with the LiDAR. Check its scale and its driver"
    if accelerometer_is_unfit:
        return (
            "its gyro agrees with the LiDAR, but its accelerometer does not. "
            "Have its driver give m/s² on the gyro's axes, with gravity left in"
        )
    return None
