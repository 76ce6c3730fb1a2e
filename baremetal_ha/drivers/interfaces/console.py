from baremetal_ha.drivers.interfaces.base import Interface, unsupported
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.json import JsonObject


class ConsoleInterface(Interface):
    kind = "console"

    def start(self, task: NodeTask) -> None:
        """Safe to repeat: a conductor calls it for each enabled console that it comes to own."""
        raise unsupported(task.node, "a console")

    def stop(self, task: NodeTask) -> None:
        raise unsupported(task.node, "a console")

    def info(self, task: NodeTask) -> JsonObject:
        """The console's "type" and "url"."""
        raise unsupported(task.node, "a console")
