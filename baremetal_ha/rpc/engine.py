# mypy: disable-error-code="empty-body"
from baremetal_ha.model.json import JsonObject
from baremetal_ha.rpc.topic import PublicTopic


class Engine(PublicTopic):
    """Reports of failures. A notification is as the Instance HA API shows it."""

    topic = "baremetal_ha.rpc.engine"
    version = "1.0"
    api_version = (1, 3)

    def process_notification(self, notification: JsonObject) -> JsonObject:
        """Report a failure by `type`, `hostname`, `generated_time` and `payload`."""

    def get_notification(self, notification_id: str) -> JsonObject:
        """The notification, whose `status` says what became of it."""
