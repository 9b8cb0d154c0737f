"""The graph stage for a 2D laser: registered scans in, corrections of their drift out."""

from dataclasses import replace

import numpy as np

from lingbot_map.arrays import Bools, Floats
from lingbot_map.geometry.level import level_pose
from lingbot_map.graph.cut import pose_across_cut
from lingbot_map.graph.laser.clashes import first_clash
from lingbot_map.graph.laser.gathering import GLIMPSES, LOST_M, Gatherer, Glimpse, cloud_of, packed
from lingbot_map.graph.laser.localiser import LaserLocaliser
from lingbot_map.graph.laser.loops import LoopFinder
from lingbot_map.graph.laser.places import Places, layout_of
from lingbot_map.graph.ledger import Ledger, size_m
from lingbot_map.graph.solver import map_poses, nudged, path_lengths_m, solved
from lingbot_map.records.graph import EMPTY_GRAPH, GraphUpdate, PoseGraph
from lingbot_map.records.laser import SUSPECT_M2
from lingbot_map.records.project import Project
from lingbot_map.records.status import DOUBT
from lingbot_map.records.tracking import Registered
from lingbot_map.settings import GraphSettings

NUDGE_M = 0.2  # a loop that asks for less moves only its own keyframe, until the graph is next solved
UNSOLVED, UNSOLVED_SHARE = 20, 0.05  # it is solved after so many loops, and this share of all more
INSISTING, LOOSENING = 2, 30.0  # if so many keyframes' loops are refused, the odometry gets so much more slack
JUMP_M = 0.3
FIRM = 10.0  # the information, in its weakest direction, of a loop that holds in all
CLASH = (
    "two passes show walls in different places. Unless these were moved, check the laser's angles, and that the robot "
    "was not carried and its laser did not freeze."
)
SUSPECT = (
    "a wall came or went at once, and no loop shows that the robot stayed there. If it was not carried, all is well."
)


class LaserGraph:
    def __init__(self, settings: GraphSettings, project: Project | None = None) -> None:
        """With a project, the drive goes on with that map once it has found its place there."""
        graph = project.head.graph if project else replace(EMPTY_GRAPH, is_planar=True)
        self._settings, self._ledger, self._places = settings, Ledger(graph, not project), Places(project)
        self._gatherer, self._loops = Gatherer(), LoopFinder(self._places)
        self._localiser = LaserLocaliser(self._places, graph) if project else None
        self._head = project.head if project else None  # until the first scan
        self._glimpses: list[Glimpse] = []
        self._unsolved, self._loosened_m = 0, 0.0
        self._first = len(graph.drives)  # of this drive's keyframes
        self._tied = self._first  # the last that a firm loop holds
        self._doubts: list[str] = []
        self._suspects: list[int] = []  # keyframes just before which the robot may have been carried
        self._refusals: list[int] = []  # the keyframes since then whose firm loops the graph would not bend to

    @property
    def T_map_level(self) -> Floats | None:
        return None if self._localiser else level_pose(self._ledger.correction)

    def add(self, registered: Registered) -> GraphUpdate | None:
        """Every metre or two, returns the graph with one more keyframe."""
        if localiser := self._localiser:
            if self._head and (T_map_base := pose_across_cut(self._head, registered.estimate)) is not None:
                localiser.carry_on(T_map_base, registered.estimate)
            self._head = None
            localiser.add(registered)
        if registered.estimate.pose_covariance.diagonal()[:2].min() >= SUSPECT_M2:
            self._suspects.append(self._ledger.last + 1)
        glimpse = self._gatherer.glimpse(registered)
        is_found = localiser is not None and localiser.match is not None and bool(self._glimpses)
        update = self._add_keyframe() if is_found or (glimpse and self._is_full(glimpse)) else None
        if glimpse or update:  # so that one is always left for the last update
            self._glimpses.append(glimpse or self._gatherer.again())
        return update

    def flush(self) -> GraphUpdate | None:
        """The drive has ended: make a keyframe of what is left, and weigh every loop."""
        if not self._glimpses:
            return None
        update = self._add_keyframe()
        if self._unsolved:
            self._solve()
        self._doubts = self._audit()
        return replace(update, graph=self._ledger.graph)

    def warnings(self) -> list[str]:
        return self._doubts + self._ledger.warnings()

    def _audit(self) -> list[str]:
        """A suspect step is cleared by a loop from before it to behind it."""
        graph, layout = self._ledger.graph, layout_of(self._ledger.graph)
        older, newer = graph.loop_ends[_are_firm(graph)].T
        uncleared = (each for each in self._suspects if not ((older < each - 1) & (newer > each)).any())
        doubts = {
            CLASH: first_clash(self._places, layout, range(self._first, len(layout.poses))),
            SUSPECT: next(uncleared, None),
        }
        return [
            f"{DOUBT} Near x = {layout.poses[keyframe, 0]:.1f} m, y = {layout.poses[keyframe, 1]:.1f} m, {text}"
            for text, keyframe in doubts.items()
            if keyframe is not None
        ]

    def _is_full(self, coming: Glimpse) -> bool:
        """No keyframe spans a break in the tracking."""
        glimpses = self._glimpses
        return len(glimpses) == GLIMPSES or (len(glimpses) > 0 and coming.slack_m - glimpses[-1].slack_m >= LOST_M)

    def _add_keyframe(self) -> GraphUpdate:
        ledger, middle = self._ledger, self._glimpses[len(self._glimpses) // 2]
        points, self._glimpses = packed(cloud_of(self._glimpses, middle.pose)), []
        self._places.add(points)
        xyz_odom, slack_m = (*middle.pose[:2], 0.0), middle.slack_m + self._loosened_m
        ledger.add_keyframe(middle.stamp_ns, xyz_odom, slack_m, np.eye(4), slides_m=self._gatherer.take_slide())
        before = map_poses(ledger.graph)[-1]
        if self._localiser:
            self._join(self._localiser)
        elif self._settings.close_loops:
            self._close(self._loops, ledger.last)
        is_near = size_m(map_poses(ledger.graph)[-1] - before) < JUMP_M  # not if it had no place before
        return GraphUpdate(ledger.graph, points, has_jumped=not (is_near or self._localiser))

    def _join(self, localiser: LaserLocaliser) -> None:
        """If the drive has been found in the map, tie it there, and close the loops that it passed before."""
        ledger, match = self._ledger, localiser.match
        if match is None or localiser.T_map_odom is None:
            return
        step, self._localiser = ledger.join(localiser.T_map_odom, match.keyframe), None
        ledger.close(match.keyframe, ledger.last, step, match.information, NUDGE_M)
        self._unsolved += 1
        if self._settings.close_loops:
            behind = LoopFinder(self._places)
            for newer in ledger.earlier_keyframes():
                self._close(behind, newer)

    def _close(self, loops: LoopFinder, newer: int) -> None:
        ledger, graph = self._ledger, self._ledger.graph
        is_firm = _are_firm(graph)
        firm = replace(graph, loop_ends=graph.loop_ends[is_firm], loop_steps=graph.loop_steps[is_firm])
        for match in loops.find(layout_of(graph), newer, path_lengths_m(firm, newer)):
            step = np.array((*match.step[:2], 0.0, match.step[2]))
            if ledger.close(match.keyframe, newer, step, match.information, NUDGE_M):
                ledger.take(nudged(ledger.graph))
                self._unsolved += 1
                if match.is_sound and newer == ledger.last:
                    self._tied, self._refusals = newer, []
            elif match.is_sound and newer == ledger.last and newer not in self._refusals:
                self._refusals.append(newer)
        if len(self._refusals) >= INSISTING:  # then it is the odometry that has erred
            self._loosened_m += ledger.loosen(self._tied, LOOSENING)
            self._refusals = []
        if self._unsolved >= UNSOLVED + UNSOLVED_SHARE * len(graph.loop_ends):
            self._solve()

    def _solve(self) -> None:
        self._ledger.take(solved(self._ledger.graph, trusting_rounds=0)[0])
        self._unsolved = 0


def _are_firm(graph: PoseGraph) -> Bools:
    """Along a bare corridor, a loop takes none of the doubt away."""
    (xx, xy), (_, yy) = graph.loop_information[:, :2, :2].T
    return xx * yy - xy * xy > FIRM * (xx + yy)
