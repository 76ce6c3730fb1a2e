"""The boot interfaces that start with DHCP: `ipxe`, `pxe`, `http` and `http-ipxe`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar
from urllib.parse import urlsplit

from oslo_utils import netutils

from baremetal_ha.conf import Config
from baremetal_ha.drivers.boot import dnsmasq, tftp
from baremetal_ha.drivers.boot.addresses import files_url
from baremetal_ha.drivers.boot.firmware import boot_from
from baremetal_ha.drivers.boot.plan import BOOT_PLAN, Plan, stored_plan
from baremetal_ha.drivers.boot.staged import StagedBoot
from baremetal_ha.drivers.boot.steps import boots_by_iscsi
from baremetal_ha.drivers.interfaces.management import BootDevice
from baremetal_ha.drivers.interfaces.network import NetworkInterface
from baremetal_ha.drivers.task import NodeTask
from baremetal_ha.model.capabilities import expected_boot_mode
from baremetal_ha.model.errors import Invalid
from baremetal_ha.model.node import Node
from baremetal_ha.model.port import NEUTRON_INTERFACES, Port
from baremetal_ha.model.states import State
from baremetal_ha.model.steps import Kind


class NetworkBoot(StagedBoot):
    options_group = "pxe"
    retries_boot = True
    # iPXE, or else PXELINUX and GRUB.
    uses_ipxe: ClassVar[bool] = False

    def validate(self, node: Node, ports: Sequence[Port], kind: Kind) -> None:
        super().validate(node, ports, kind)
        # Inspection is how a node gets its ports.
        if kind is not Kind.INSPECT and not any(port.pxe_enabled for port in ports):
            raise Invalid(f"Node {node.label} has no port with pxe_enabled to boot from.")
        if not self.needs_uefi:
            _tftp_server(self.context.conf, node)

    def take_over(self, task: NodeTask) -> None:
        # A node that Ironic deployed comes with no plan.
        deployed = task.node.provision_state is State.ACTIVE
        if deployed and self.uses_ipxe and not stored_plan(task.node) and boots_by_iscsi(task):
            mode = expected_boot_mode(task.node, task.conf.deploy.default_boot_mode)
            made = Plan({}, by_network=True, boot_mode=mode, for_instance=True, from_volumes=True)
            task.note(**{BOOT_PLAN: made.to_json()})
        if plan := stored_plan(task.node):
            self._publish(task, plan)

    def loader(self, node: Node, boot_mode: str | None) -> str:
        """The name of the file that the node's firmware is sent to."""
        pxe = self.context.conf.pxe
        option = "ipxe_bootfile_name" if self.uses_ipxe else "pxe_bootfile_name"
        usual = pxe[option if boot_mode == "bios" else f"uefi_{option}"]
        return str(pxe[f"{option}_by_arch"].get(str(node.properties.get("cpu_arch")), usual))

    def _completed(self, task: NodeTask, plan: Plan) -> Plan:
        return replace(plan, by_network=True)

    def _offer(self, task: NodeTask, plan: Plan) -> None:
        self._publish(task, plan)
        device = BootDevice.PXE
        if self.needs_uefi:
            # Without a URL of its own the firmware asks DHCP for one.
            device = BootDevice.UEFI_HTTP
        boot_from(task, device, persistent=plan.for_instance)

    def _withdraw(self, task: NodeTask, plan: Plan) -> None:
        macs = [port.address for port in task.ports()]
        dnsmasq.offer_boot(task.conf, macs, {})
        tftp.withdraw_node(task.conf, task.node, macs)
        NetworkInterface.of(task).offer_boot(task, {})

    def _publish(self, task: NodeTask, plan: Plan) -> None:
        if not plan.offers_something:
            return
        macs = [port.address for port in task.ports() if port.pxe_enabled]
        if not self.needs_uefi:
            tftp.publish_loaders(task.conf)
            if not self.uses_ipxe:
                tftp.publish_node(task.conf, task.node, macs, plan)
        options = self._dhcp_options(task, plan)
        dnsmasq.offer_boot(task.conf, macs, options)
        NetworkInterface.of(task).offer_boot(task, options)

    def _dhcp_options(self, task: NodeTask, plan: Plan) -> dict[str, str]:
        base = files_url(task.conf)
        loader = self.loader(task.node, plan.boot_mode)
        first = f"{base}/loaders/{loader}" if self.needs_uefi else loader
        options = {"67": first}
        if self.uses_ipxe:
            options = {"tag:!ipxe,67": first, "tag:ipxe,67": f"{base}/boot.ipxe"}
        if self.needs_uefi:
            return options | {"60": "HTTPClient"}
        server = _tftp_server(task.conf, task.node)
        return options | (dict.fromkeys(("66", "150", "255"), server) if server else {})


def _tftp_server(conf: Config, node: Node) -> str | None:
    """None stands for the DHCP server's own host, which Neutron's never is."""
    by_neutron = (
        conf.dhcp.dhcp_provider == "neutron" and node.network_interface in NEUTRON_INTERFACES
    )
    if conf.pxe.tftp_server or not by_neutron:
        return str(conf.pxe.tftp_server or "") or None
    host = urlsplit(files_url(conf)).hostname
    if not netutils.is_valid_ipv4(host):
        raise Invalid("Neutron must be told the TFTP server's address. Set [pxe] tftp_server.")
    return host


class Ipxe(NetworkBoot):
    uses_ipxe = True
    instance_from_iso = True


class HttpIpxe(Ipxe):
    needs_uefi = True


class Pxe(NetworkBoot):
    pass


class Http(NetworkBoot):
    needs_uefi = True
