"""What the names of a camera's topics say, by the conventions of image_transport and image_proc."""

import re

NO_OPENCV = (
    "The camera is not used, as OpenCV is missing. Run `pip install '.[camera]'` in lingbot-map's folder, "
    "or with ROS, `sudo apt install python3-opencv`."
)
TRANSPORT = "/compressed"


def info_topic_of(image_topic: str) -> str:
    """camera_info lies beside the image."""
    return re.sub(r"[^/]*$", "camera_info", image_topic.removesuffix(TRANSPORT), count=1)


def is_rectified(image_topic: str) -> bool:
    return bool(re.search(r"(?<![a-z])(rect|rectified|undistorted)(?![a-z])", image_topic.lower()))


def is_depth(image_topic: str) -> bool:
    """Or one of the panoramas that an Ouster's driver makes of its sweeps.

    A depth camera's namespace may have the word too, but its colour topic then says what it is.
    """
    depth = r"(depth|disparity)(?!.*/(rgb|colou?r)/)"
    panorama = r"(range|signal|reflec|nearir|intensity|ambient|noise)_image"
    return bool(re.search(f"{depth}|{panorama}", image_topic.lower()))


def preference(image_topic: str) -> tuple[bool, bool, str]:
    """Sorts colour before grey, and left before right."""
    name = image_topic.lower()
    return bool(re.search(r"mono|gr[ae]y|infra|/ir/", name)), "right" in name, name
