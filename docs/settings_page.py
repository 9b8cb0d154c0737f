"""Writes settings.md from the declarations. Run it with `make docs`."""

import json
from pathlib import Path

from lingbot_map.formats.settings_file import DECLARATIONS, GROUPS, describe

PAGE = Path(__file__).with_name("settings.md")
INTRODUCTION = """\
# Settings

<!-- Generated from lingbot_map/settings.py by `make docs`. -->

None is needed for a first map. A setting's full name is `group.name`.

| Where | How |
|---|---|
| One setting | `lingbot-map build BAG -o DIR --set occupancy.resolution_m=0.1`, which wins over a file |
| A file, offline | `lingbot-map build BAG -o DIR --config my.yaml` |
| A file, live | `ros2 launch lingbot_map mapping.launch.py params_file:=my.yaml` |

A file is either a ROS parameter file, like [config/vlp16.yaml](../config/vlp16.yaml), or plain lines:

```yaml
occupancy.resolution_m: 0.1
preprocess:
  body_box_m: [-0.4, -0.3, 0, 0.4, 0.3, 0.8]
```

An unknown name or a value out of range is an error. Other nodes' sections in a ROS parameter file are passed over.
Each result holds the settings used as `settings.yaml`, ready to be given again.
"""


def page() -> str:
    lines = [INTRODUCTION]
    for group in GROUPS:
        lines += [f"## {group}", "", "| Name | Default | Takes | Meaning |", "|---|---|---|---|"]
        for name, (default, _, spec) in DECLARATIONS.items():
            if name.startswith(f"{group}."):
                lines.append(f"| `{name}` | `{json.dumps(default)}` | {describe(name)} | {spec.help} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
