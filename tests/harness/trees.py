"""Small Redfish trees, written for the tests and served as recordings are."""

ROOT = "/redfish/v1"
SYSTEM, MANAGER, CHASSIS = (f"{ROOT}/{kind}/1" for kind in ("Systems", "Managers", "Chassis"))


def link(path):
    return {"@odata.id": path}


class Tree(dict):
    """A service with one system, one manager and one chassis, which hold only what they must."""

    def __init__(self):
        super().__init__()
        self.root = self.add(ROOT)
        reset = {"#ComputerSystem.Reset": {"target": f"{SYSTEM}/Reset"}}
        boot = {"BootSourceOverrideEnabled": "Disabled", "BootSourceOverrideTarget": "None"}
        self.system = self.member(self.root, "Systems", "1", PowerState="On", Boot=boot)
        self.system["Actions"] = reset
        self.manager = self.member(self.root, "Managers", "1")
        self.chassis = self.member(self.root, "Chassis", "1")

    def add(self, path, **properties):
        name = path.rpartition("/")[2]
        self[path] = link(path) | {"Id": name, "Name": name} | properties
        return self[path]

    def child(self, parent, name, **properties):
        parent[name] = link(f"{parent['@odata.id']}/{name}")
        return self.add(parent[name]["@odata.id"], **properties)

    def member(self, parent, collection, name, **properties):
        if collection not in parent:
            self.child(parent, collection, Members=[])
        path = parent[collection]["@odata.id"]
        self[path]["Members"].append(link(f"{path}/{name}"))
        return self.add(f"{path}/{name}", **properties)

    def slot(self, name, *media_types):
        path = f"{MANAGER}/VirtualMedia/{name}"
        verbs = ("InsertMedia", "EjectMedia")
        actions = {f"#VirtualMedia.{verb}": {"target": f"{path}/{verb}"} for verb in verbs}
        fields = {"MediaTypes": list(media_types), "Inserted": False, "Actions": actions}
        return self.member(self.manager, "VirtualMedia", name, **fields)

    def enroll(self, lab, driver="redfish", **fields):
        """Return the BMC, and its node."""
        bmc = lab.rack.add_recording(self)
        return bmc, lab.enroll(driver, bmc.driver_info(self.system), **fields)


def to(page):
    return link(page["@odata.id"])
