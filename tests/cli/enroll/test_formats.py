"""The inventories of Bifrost, TripleO and Metal3."""

import json

BIFROST = """
old:
  driver: agent_ipmitool
  driver_info:
    power: {ipmi_address: 192.0.2.1, ipmi_username: admin, ipmi_password: 0710}
  nics: [{mac: 52:54:00:00:00:01, extra: {cable: red}}]
  properties: {ram: "4096", disk_size: "40", cpu_arch: x86_64}
  ipv4_address: 198.51.100.1
  ipa_kernel_url: http://192.0.2.9/kernel
dell:
  name: r650
  driver: idrac
  driver_info: {drac_address: 192.0.2.2, drac_username: root, drac_password: x}
"""
INSTACKENV = {
    "arch": "x86_64",
    "nodes": [
        {"name": "c0", "pm_type": "pxe_ipmitool", "pm_addr": "192.0.2.3", "pm_port": "6230"}
        | {"pm_user": "u", "pm_password": "p", "mac": ["52:54:00:00:00:03"], "memory": "6144"}
        | {"capabilities": {"profile": "control"}},
        {"name": "c1", "pm_type": "redfish", "pm_addr": "http://192.0.2.4", "pm_port": 8000}
        | {"pm_system_id": "/redfish/v1/Systems/7", "redfish_verify_ca": "false"}
        | {"ports": [{"address": "52:54:00:00:00:04", "physical_network": "ctlplane"}]},
    ],
}
HOSTS = """
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {name: w0, namespace: site}
spec:
  bootMACAddress: 52:54:00:00:00:05
  automatedCleaningMode: disabled
  externallyProvisioned: true
  rootDeviceHints: {deviceName: /dev/disk/by-path/pci-1, minSizeGigabytes: 400, rotational: false}
  bmc:
    address: idrac-virtualmedia://192.0.2.5/redfish/v1/Systems/System.Embedded.1
    credentialsName: login
    disableCertificateVerification: true
---
apiVersion: v1
kind: List
items:
  - apiVersion: metal3.io/v1alpha1
    kind: BareMetalHost
    metadata: {name: w1, namespace: other}
    spec:
      bmc: {address: "ipmi://192.0.2.6:6230?privilegelevel=OPERATOR", credentialsName: login}
"""
SECRETS = """
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: site}
data: {username: cm9vdAo=, password: aHVzaAo=}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: other}
stringData: {username: op, password: hush2}
"""


def test_each_format_gives_the_nodes_that_its_own_tool_would(enroller):
    files = {"a_yml": BIFROST, "b_json": json.dumps(INSTACKENV), "c_yaml": HOSTS}
    status, said = enroller.enroll(**files)
    assert (status, said.count("is in none of the files"), enroller.stored()) == (1, 2, {})

    status, said = enroller.enroll(**files, d_yaml=SECRETS)

    assert (status, "hush" in said) == (0, False), said
    assert "ipv4_address" in said
    assert "externallyProvisioned" in said
    nodes = enroller.stored()
    logins = {
        name: {k.partition("_")[2]: v for k, v in n.driver_info.items()}
        for name, n in nodes.items()
    }
    assert logins == {
        "old": {"address": "192.0.2.1", "username": "admin", "password": "0710"}
        | {"kernel": "http://192.0.2.9/kernel"},
        "r650": {"address": "192.0.2.2", "username": "root", "password": "x"},
        "c0": {"address": "192.0.2.3", "port": "6230", "username": "u", "password": "p"},
        "c1": {"address": "http://192.0.2.4:8000", "system_id": "/redfish/v1/Systems/7"}
        | {"verify_ca": "false"},
        "w0": {"address": "https://192.0.2.5", "username": "root", "password": "hush"}
        | {"system_id": "/redfish/v1/Systems/System.Embedded.1", "verify_ca": False},
        "w1": {"address": "192.0.2.6:6230", "username": "op", "password": "hush2"}
        | {"priv_level": "OPERATOR"},
    }
    assert [name for name in nodes if nodes[name].driver == "ipmi"] == ["old", "c0", "w1"]
    assert [enroller.macs(name)[0][-1] for name in ("old", "c0", "c1", "w0")] == list("1345")
    assert nodes["old"].properties == {"memory_mb": 4096, "local_gb": 40, "cpu_arch": "x86_64"}
    assert nodes["c0"].properties == {"memory_mb": 6144, "capabilities": "profile:control"}
    w0 = nodes["w0"]
    assert (w0.boot_interface, w0.automated_clean) == ("redfish-virtual-media", False)
    hints = {"by_path": "s== /dev/disk/by-path/pci-1", "size": ">= 400", "rotational": False}
    assert w0.properties == {"capabilities": "boot_mode:uefi", "root_device": hints}
    status, said = enroller.enroll("--skip-existing", **files, d_yaml=SECRETS)
    assert (status, "enrolled already: 6.\n" in said) == (0, True), said
