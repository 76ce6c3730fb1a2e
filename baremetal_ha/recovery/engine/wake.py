from typing import Final

from baremetal_ha.cluster.bus import Bus, Topic

ENGINE_TOPIC: Final = Topic("baremetal_ha.engine", "1.0")


def wake_engines(bus: Bus) -> None:
    """Tell the engines to look for due work now. They would within a second anyway."""
    bus.cast(ENGINE_TOPIC, None, "wake")
