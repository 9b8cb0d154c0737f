"""`python -m lingbot_map`"""

from lingbot_map.entry import command

command()
