"""From a recording and a saved map to a trajectory in that map."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lingbot_map.errors import InputError
from lingbot_map.graph.ledger import check_sensor
from lingbot_map.pipeline import kinds
from lingbot_map.pipeline.attempt import Attempt
from lingbot_map.pipeline.mapping import Pipeline
from lingbot_map.records.project import Project
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import Settings

USUAL_SEARCH = 30  # sweeps that may pass without a pose before it is worth a warning


class Localisation(Pipeline):
    """Its result has the poses that are sure, and no map."""

    def __init__(self, settings: Settings, project: Project) -> None:
        super().__init__(settings, draws_map=False)
        self._saved = project

    def _place(self, attempt: Attempt) -> Iterator[Registered]:
        check_sensor(self._saved.head.graph, attempt.recording.is_planar)
        localiser, self._unsure = kinds.localiser_for(self._saved), 0
        meter = attempt.meter("localiser", self._warnings)
        for registered in kinds.placed_sweeps(attempt, on_lost=localiser.begin):
            meter.sweep(localiser.add, registered)
            estimate, T_map_odom = registered.estimate, localiser.T_map_odom
            if T_map_odom is None or not estimate.health.tracking:
                self._unsure += 1
                continue
            in_map = replace(estimate, T_odom_base=T_map_odom @ estimate.T_odom_base, T_map_odom=np.eye(4))
            yield replace(registered, estimate=in_map)
        if not attempt.has_placed:
            raise InputError(
                "The recording never came to a place that could be told in the map. "
                "Check that the map is of the same site, and record a few metres where it is not bare."
            )

    def _warnings(self) -> list[str]:
        if self._unsure <= USUAL_SEARCH:
            return []
        return [f"Sweeps with no pose, as the robot's place was not sure: {self._unsure}."]
