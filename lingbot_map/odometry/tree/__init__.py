"""An incremental k-d tree in flat arrays, after the ikd-Tree of Cai, Xu and Zhang (2021).

It holds at most one point in each voxel. Every split lies between voxels, so a voxel belongs to one leaf: downsampling
takes a single descent. Each point has a lasting id, under which its owner can keep more about it.
"""
