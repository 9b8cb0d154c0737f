"""`python -m lingbot_map.nodes STAGE`"""

from lingbot_map.entry import node

node()
