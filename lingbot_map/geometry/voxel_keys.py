"""Numbers for voxels, and hashes of them, in 32 bits so that loops over points vectorise."""

import numpy as np

from lingbot_map.jit import step

GOLDEN = 0x9E3779B1  # 2^32 over the golden ratio: its multiples spread evenly


@step
def voxel_key(x: np.float32, y: np.float32, z: np.float32) -> np.uint32:
    """Of a point given in voxels. Keys repeat only after 2048 voxels along x or y, or 1024 along z."""
    return np.uint32((np.int32(np.floor(x)) << 21) + (np.int32(np.floor(y)) << 10) + np.int32(np.floor(z)))


@step
def scrambled(key: np.uint32) -> np.uint32:
    """A different number for each key, in all of whose bits near keys differ."""
    mixed = np.uint32(np.uint64(key) * np.uint64(GOLDEN))
    mixed = np.uint32(np.uint64(mixed ^ mixed >> np.uint32(15)) * np.uint64(GOLDEN))
    return np.uint32(mixed ^ mixed >> np.uint32(15))
