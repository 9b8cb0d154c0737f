"""The stages chained in one process. The nodes join the same stages by topics. Start reading at `mapping`."""

from lingbot_map.pipeline.localising import Localisation
from lingbot_map.pipeline.mapping import Pipeline
from lingbot_map.pipeline.recording import Recording, recording_of

__all__ = ["Localisation", "Pipeline", "Recording", "recording_of"]
