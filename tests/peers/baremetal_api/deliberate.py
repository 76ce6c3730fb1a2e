"""Where we differ from Ironic on purpose. Each key is a row of doc/reference/api-differences.md.

The patterns match lines of the form `TEST: METHOD PATH @MINOR BODY => MISMATCH`.
"""

import re


def status(request, theirs, ours):
    return rf"{request}.* => status: Ironic {theirs}, ours {ours}"


def body(request, mismatch):
    return rf"{request}.* => body\S*\.{mismatch}"


FIELD_TOO_NEW = (
    r"(ports\S*internal_info @17|PATCH /v1/ports/\S+ @(87|96|99|100|110)"
    r"|portgroups\S* @10[12]|allocations\S*owner @59|provision @72 .*undeploy)"
)

DIFFERENCES = {
    # Ironic's faults.
    "Server errors": [status("", 500, "[24]")],
    "Error bodies": [
        body("", r"error_message\.(code|title|description): only in Ironic"),
        body("", r"(faultcode|faultstring|debuginfo): only in ours"),
        body("application/xml", 'error_message: Ironic "<not JSON>"'),
        r"x{100}.* => body\.(error_message|faultcode|faultstring): only",
    ],
    "Fields before their version": [
        status(FIELD_TOO_NEW, "(20.|400)", 406),
        status(r"PATCH /v1/allocations/\S+ @97 .*a~1b", 200, 400),
        status(r"PATCH /v1/runbooks/\S+ @111 .*plain", 200, 400),
        body(
            "portgroups",
            r"(mode|properties|physical_network|category|dynamic_portgroup): only in I",
        ),
    ],
    "Requests that Ironic refuses by mistake": [
        status(r"GET /v1/nodes\S*fields=\S*created_at", 400, 200),
        status(r"GET \S+/firmware\?detail=true", 400, 200),
        status(r"GET /v1/(nodes/n1|portgroups/g1)/ports", 404, 200),
        status(r"PATCH \S+ @98 .*a~1b", 400, 200),
        status(r"DELETE /v1/ports/(p1|no-such-name)", 400, "(204|404)"),
    ],
    "A parent given by name": [r"GET /v1/nodes\?parent_node=n1 .* => body\.nodes: Ironic \[\]"],
    "Input that Ironic drops": [
        status(r"'remove', 'path': '/node_uuid'", 200, 400),
        status(r"PATCH /v1/(deploy_templates|runbooks)/.*'x': 1", 200, 400),
        status(r"/v1/deploy_templates.*description", "20.", 400),
        status(r"PATCH /v1/inspection_rules/.*'/(uuid|created_at)'", "(200|404)", 400),
        status(r"inspection_rules\?phase=x", 200, 400),
    ],
    "A chassis's links": [body("/chassis", r"nodes: Ironic \[\[")],
    "An inspection rule's links": [body("/inspection_rules", r"links\[\]\.href")],
    "Reserved steps": [r"^test_hold: (GET \S+/states|PUT .*unhold)"],
    "Retired nodes": [body("^test_protection_retirement", 'provision_state: Ironic "available"')],
    "A running conductor": [body("/v1/conductors", "alive: Ironic false")],
    "Missing nodes": [status(r"GET /v1/nodes/<uuid>/volume @", 200, 404)],
    # Our choices.
    "Two faults in one request": [
        status(r"/v1/(lookup|heartbeat|continue_inspection)\S* @(21|83)", 400, 404),
        status(r"POST /v1/ports @93 .*node_ident.*node_uuid", 400, 406),
        status(r"/v1/(deploy_templates|runbooks|inspection_rules)\?marker=x", 404, 400),
        status(r"PATCH /v1/inspection_rules/.*'/extra/a', 'value': 1}\]", 404, 400),
        status(r"POST /v1/\S+/<uuid> @115 {}", 400, 405),
    ],
    "Spellings of values": [
        status(r"(pxe_enabled': 1|pxe_enabled', 'value': 1)\b", 400, "20."),
        status(r"(boot_index': '3'|boot_index', 'value': '3')", 400, "20."),
        status(
            r"PATCH /v1/nodes.*(parent_node', 'value': None|network_data', 'value': {})", 400, 200
        ),
        status("'conditions': None", 400, 201),
        body("is_smartnic", "is_smartnic: Ironic null, ours false"),
        body("", r'(priority|order): Ironic "7", ours 7'),
    ],
    "Owners without authentication": [status(r"POST /v1/(nodes|runbooks) .*'owner'", 400, 201)],
    "`reservation` after a patch": [
        body("PATCH /v1/nodes/", r'reservation: Ironic "\w+", ours null')
    ],
    "`updated_at`": [body("PATCH ", "updated_at: ")],
    "Rescue passwords": [body("", "(hashed_)?rescue_password: only in Ironic")],
    "History": [body(r"/history", "history: ")],
    "`fake-hardware`": [
        body("", 'power_state: Ironic null, ours "power off"'),
        body("^test_power_and_management: GET", "(persistent|boot_mode|secure_boot): "),
        status(r"PUT \S+/indicators/led@system", 400, 204),
        status(r"(POST|DELETE) \S+/vmedia @89", 204, 400),
        body("/v1/drivers", r"enabled_\w+_interfaces: "),
        r"GET /v1/drivers/fake-hardware/properties .* => body\.\w+: only in",
    ],
    "`/healthcheck`": [status("GET /healthcheck", 404, 200)],
}


def explain(line):
    return [
        title
        for title, patterns in DIFFERENCES.items()
        if any(re.search(pattern, line) for pattern in patterns)
    ]
