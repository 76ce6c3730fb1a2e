"""The records of a site on a bad night. With only an API running, nothing in them moves."""

from datetime import timedelta

from baremetal_ha.db.queries.downtime import OUTAGES
from baremetal_ha.db.queries.fence_states import FENCE_STATES
from baremetal_ha.db.queries.hardware import INVENTORIES
from baremetal_ha.db.queries.history import HISTORY
from baremetal_ha.db.queries.members import MEMBERS
from baremetal_ha.db.queries.nodes import NODES
from baremetal_ha.db.queries.operations import OPERATIONS
from baremetal_ha.db.queries.part_health import PART_HEALTH
from baremetal_ha.db.queries.ports import PORTS
from baremetal_ha.db.queries.recovery import (
    ALARMS,
    HOSTS,
    JOBS,
    NOTIFICATIONS,
    SEGMENTS,
    TIMELINE,
    VMOVES,
)
from baremetal_ha.model.alarm import Alarm, AlarmKind
from baremetal_ha.model.downtime import ServerOutage
from baremetal_ha.model.fence_state import FenceState
from baremetal_ha.model.hardware import Inventory
from baremetal_ha.model.member import Member
from baremetal_ha.model.move import VMove
from baremetal_ha.model.node import Node
from baremetal_ha.model.operation import HistoryEvent, Operation
from baremetal_ha.model.part_health import PartHealth
from baremetal_ha.model.port import Port
from baremetal_ha.model.record import new_uuid
from baremetal_ha.model.recovery import Job, Notification, TimelineEntry
from baremetal_ha.model.segment import Host, Segment
from baremetal_ha.model.steps import StepCall
from baremetal_ha.recovery.reporting import alarms

HOST_TASKS = [
    "confirm_failure_task",
    "fence_host_task",
    "disable_compute_service_task",
    "prepare_HA_enabled_instances_task",
    "evacuate_instances_task",
]
STEPS = ("power_on_ramdisk", "await_agent", "write_image", "prepare_instance_boot", "boot_instance")
NO_ANSWER = "The BMC at 192.0.2.14 did not answer within 5 s."
NO_PROOF = f"There is no proof that the host is off. {NO_ANSWER}"


class BadNight:
    """Every name and text passes through `say`. `pages` gives an address for each page."""

    def __init__(self, deployment, cloud, size=60, say=lambda text: text):
        self._cloud, self._size, self._say = cloud, size, say
        self._db = deployment.db
        # Each in a transaction of its own, or the audit would give one the reasons of the others.
        _, _, busy, failed, segment, stuck, moving, job = map(
            self._write,
            (
                *(self._members, self._fleet, self._deploying, self._failed, self._segments),
                *(self._stuck_recovery, self._moving_recovery, self._release),
            ),
        )
        self.pages = {
            "fleet": "",
            "node-at-work": f"nodes/{busy.uuid}",
            "node-failed": f"nodes/{failed.uuid}",
            "node-held": f"nodes/{self._hosts[0].node_uuid}",
            "segments": "segments",
            "segment": f"segments/{segment.uuid}",
            "host": f"hosts/{self._hosts[2].uuid}",
            "audit": f"audit?object={failed.uuid}",
            "recoveries": "recoveries",
            "recovery-stuck": f"recoveries/{stuck.uuid}",
            "recovery-moving": f"recoveries/{moving.uuid}",
            "job": f"jobs/{job.uuid}",
            "hardware": "hardware",
            "reports": "reports",
            "services": "services",
        }

    def _write(self, part):
        def fill(tx):
            self._tx = tx
            return part()

        return self._db.write(fill)

    def _ago(self, seconds):
        return self._tx.now - timedelta(seconds=seconds)

    def _add(self, rows, record, ago=0):
        stored = rows.insert(self._tx, record)
        return rows.touch(self._tx, stored, created_at=self._ago(ago)) if ago else stored

    def _node(self, name, state="active", **fields):
        usual = {
            "driver": "redfish",
            "resource_class": self._say("compute-large"),
            "power_state": "power on",
            "provision_updated_at": self._ago(40 * 86400),
            "driver_info": {"redfish_address": self._say("https://192.0.2.14")},
        }
        return self._add(NODES, Node(name=self._say(name), provision_state=state, **usual | fields))

    def _members(self):
        for role, name, alive in (
            ("conductor", "ctl-1", True),
            ("conductor", "ctl-2", True),
            ("conductor", "ctl-3", False),
            ("engine", "ctl-1", True),
            ("engine", "ctl-2", True),
        ):
            offer = {"workers": 300, "hardware_types": {"ipmi": {}, "redfish": {}}}
            member = Member(
                role=role,
                name=self._say(name),
                session=f"{role} {name}" if alive else None,
                renewed_at=self._ago(0 if alive else 400),
                died_at=None if alive else self._ago(390),
                **offer if role == "conductor" else {},
            )
            self._add(MEMBERS, member)

    def _fleet(self):
        for n in range(self._size):
            idle = {"state": "available", "power_state": "power off"}
            fields = idle if n % 5 == 0 else {"instance_name": self._say(f"batch-{n}")}
            self._node(f"r{n // 40 + 3:03}-{n % 40:02}", **fields)
        self._node("r002-30", "enroll", power_state=None, provision_updated_at=None)
        self._node("r002-31", maintenance=True, maintenance_reason=self._say("Replacing DIMM A3"))
        fault = {"fault": "power failure", "maintenance_reason": self._say(NO_ANSWER)}
        self._node("r002-32", maintenance=True, power_state=None, **fault)

    def _deploying(self):
        say = self._say
        node = self._node(
            "r002-20",
            "wait call-back",
            target_provision_state="active",
            provision_updated_at=self._ago(95),
            deploy_step={"step": say("write_image")},
            description=say("Two GPUs, on loan to the lab"),
        )
        operation = Operation(
            node_uuid=node.uuid,
            kind="deploy",
            provisions=True,
            steps=[StepCall("deploy", say(step)) for step in STEPS],
            cursor=2,
            phase="waiting",
            awaited=say("the agent to write the image"),
            deadline=self._ago(-1700),
        )
        self._add(OPERATIONS, operation, ago=95)
        inventory = {
            "system_vendor": {"manufacturer": say("Example"), "product_name": say("R650")},
            "cpu": {"count": 128, "model_name": say("Example 6338"), "architecture": "x86_64"},
            "memory": {"physical_mb": 524288},
            "disks": [{"name": say(f"/dev/nvme{n}n1"), "size": 1920 * 10**9} for n in (0, 1)],
            "interfaces": [{"name": say("eno1"), "mac_address": "52:54:00:12:34:56"}, None],
        }
        self._add(INVENTORIES, Inventory(node_uuid=node.uuid, inventory=inventory, plugin_data={}))
        peer = {"switch_info": say("leaf-2a"), "port_id": say("Ethernet1/20")}
        port = Port(node_uuid=node.uuid, address="52:54:00:12:34:56", local_link_connection=peer)
        self._add(PORTS, port)
        self._event(node, "available to deploying", "INFO", ago=130)
        self._event(node, "deploying to wait call-back", "INFO", ago=95)
        return node

    def _failed(self):
        error = "Deploying failed: the image's checksum is not the one that instance_info gives."
        fields = {"last_error": self._say(error), "provision_updated_at": self._ago(2000)}
        node = self._node("r002-21", "deploy failed", target_provision_state="active", **fields)
        self._event(node, error, "ERROR", ago=2000)
        return node

    def _event(self, node, text, severity, ago):
        fields = {"event": self._say(text), "event_type": "provisioning", "severity": severity}
        self._add(HISTORY, HistoryEvent(node_uuid=node.uuid, **fields), ago)

    def _segments(self):
        say, kind = self._say, {"service_type": "compute", "recovery_method": "auto"}
        self._add(SEGMENTS, Segment(name=say("lab"), paused=True, **kind))
        segment = self._add(SEGMENTS, Segment(name=say("rack-a"), **kind))
        held = {"held_by": new_uuid(), "held_at": self._ago(60)}
        self._hosts = [
            self._host(segment, 1, power="power off", fenced_at=self._ago(20), **held),
            self._host(segment, 2, bmc_error=say(NO_ANSWER), **held),
            self._host(segment, 3, bmc_error=say(NO_ANSWER)),
            self._host(segment, 4, linked=False),
            *(self._host(segment, number) for number in range(5, 9)),
        ]
        self._cloud.add_server(self._hosts[-1].name, say("warehouse"), vcpus=64)
        return segment

    def _host(self, segment, number, linked=True, **reading):
        name, held = self._say(f"compute-{number}"), reading.get("held_by")
        node, reading = None, {"power": "power on"} | reading
        if linked:
            node = self._node(
                f"r001-{number:02}", protected_host=name, held_by=held, power_state=reading["power"]
            )
            self._add(FENCE_STATES, FenceState(node_uuid=node.uuid, **reading))
            self._parts(node, failing=number == 6)
        self._cloud.add_host(name, vcpus=72 if number == 8 else 32)
        for _ in range(number % 4):
            self._cloud.add_server(name)
        host = Host(
            name=name,
            type="COMPUTE",
            control_attributes="BMC",
            segment_uuid=segment.uuid,
            node_uuid=node and node.uuid,
            on_maintenance=bool(held),
            maintenance_cause="host failure" if held else None,
            fence_tested_at=self._ago(9 * 86400) if number > 5 else None,
        )
        return self._add(HOSTS, host)

    def _parts(self, node, failing):
        fault = {"kind": "fan", "name": "3B", "severity": "warning", "detail": self._say("0 RPM")}
        health = PartHealth(
            node_uuid=node.uuid,
            watched={"fan": 6, "power supply": 2, "drive": 4},
            **{"faults_json": [fault], "severity": "warning"} if failing else {},
        )
        self._add(PART_HEALTH, health)

    def _about(self, host):
        return {"host_uuid": host.uuid, "host_name": host.name, "segment_uuid": host.segment_uuid}

    def _recovery(self, host, entries, ago, **fields):
        recovery = Notification(
            type="COMPUTE_HOST",
            payload={"event": "STOPPED"},
            generated_time=self._ago(ago),
            status="running",
            plan=HOST_TASKS,
            owner="engine ctl-1",
            **self._about(host) | fields,
        )
        return self._with_timeline(self._add(NOTIFICATIONS, recovery, ago), entries, ago)

    def _with_timeline(self, work, entries, ago):
        for index, (kind, text) in enumerate(entries):
            entry = TimelineEntry(
                work_uuid=work.uuid, task=None, kind=kind, message=self._say(text)
            )
            self._add(TIMELINE, entry, ago - 0.7 * index)
        return work

    def _stuck_recovery(self):
        entries = [
            ("evidence", "A monitor reports that the host has stopped."),
            ("decision", "The host missed two heartbeats while others report."),
            ("wait", NO_PROOF),
        ]
        host, text = self._hosts[1], self._say(f"{NO_PROOF} See confirm-fence.")
        recovery = self._recovery(host, entries, 300, cursor=1, awaiting=text)
        kind, about = AlarmKind("fence unproved"), self._about(host) | {"work_uuid": recovery.uuid}
        alarm = Alarm(kind=kind, message=text, open_key=alarms.key(kind, host.uuid), **about)
        self._add(ALARMS, alarm, ago=260)
        return recovery

    def _moving_recovery(self):
        say, host = self._say, self._hosts[0]
        entries = [
            ("evidence", "The BMC reports power off."),
            ("action", "The host is proved off through its BMC."),
            ("move", "Server db-1: succeeded."),
        ]
        awaiting = say("Nova is moving the servers.")
        recovery = self._recovery(host, entries, 22, cursor=4, awaiting=awaiting, detected=True)
        for name, status, began, ended, message in (
            ("db-1", "succeeded", 19, 11, None),
            ("gpu-1", "failed", 19, 17, say("No valid host was found.")),
            ("web-1", "ongoing", 11, None, None),
            ("web-2", "pending", None, None, None),
        ):
            server = {
                "instance_uuid": new_uuid(),
                "instance_name": say(name),
                "project_id": "5f1c0a4e9b7d4c02a6e38d71b0c9f425",
            }
            runs = status == "succeeded"
            outage = ServerOutage(
                **server | self._about(host),
                segment_name=say("rack-a"),
                cause="power loss",
                began_at=self._ago(30),
                nova_time=self._ago(30),
                **{"ended_at": self._ago(ended), "ending": "running"} if runs else {},
            )
            self._add(OUTAGES, outage, ago=20)
            move = VMove(
                **server,
                work_uuid=recovery.uuid,
                source_host=host.name,
                dest_host=self._hosts[4].name if runs else None,
                status=status,
                start_time=began and self._ago(began),
                end_time=ended and self._ago(ended),
                message=message,
            )
            self._add(VMOVES, move, ago=19)
        return recovery

    def _release(self):
        plan = ["power_on_task", "await_heartbeat_task", "enable_service_task"]
        fields = {"status": "finished", "requested_by": self._say("admin"), "cursor": len(plan)}
        job = Job(kind="release", plan=plan, **self._about(self._hosts[5]) | fields)
        entries = [("evidence", "admin asks for a release."), ("action", "The host is in service.")]
        return self._with_timeline(self._add(JOBS, job, 3 * 86400), entries, 3 * 86400)
