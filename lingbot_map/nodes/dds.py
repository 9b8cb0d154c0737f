"""The DDS profile that large clouds need, for users who have none."""

import os
from pathlib import Path

PROFILE_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
OWN_CHOICES = (PROFILE_VARIABLE, "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS")
OWN_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")  # read from the working directory


def dds_environment(profile: Path) -> dict[str, str]:
    """The variables that select this profile, unless the user has configured Fast DDS."""
    if any(map(os.getenv, OWN_CHOICES)) or any(Path(name).exists() for name in OWN_FILES):
        return {}
    return {PROFILE_VARIABLE: str(profile)}
