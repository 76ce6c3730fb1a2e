// The three ways to enroll nodes. The service checks each as `baremetal-ha enroll` does.

import { baremetal } from "../api.js";
import { asking, refusalOf } from "../ask.js";
import { h } from "../dom.js";
import { counted, labelOf } from "../format.js";
import * as forms from "../forms.js";
import { may } from "../session.js";
import * as ui from "../widgets.js";

const ROWS_SHOWN = 100;
const DRIVERS = [
  [null, "Redfish if the BMC speaks it, else IPMI"],
  ["redfish", "Redfish"],
  ["idrac", "Dell iDRAC"],
  ["ipmi", "IPMI"],
  ["intel-ipmi", "Intel IPMI"],
];
const BOOTS = [
  [null, "As the service is configured"],
  ["network", "From the network"],
  ["virtual-media", "From virtual media"],
];
const ENCODINGS = [
  ["utf-8", "UTF-8"],
  ["cp1252", "Windows Western (cp1252)"],
  ["utf-16", "UTF-16"],
];

const login = (required) => [
  forms.text("username", "BMC user", { required, flag: "--username" }),
  forms.secret("password", "BMC password", { required }),
  forms.tick("insecure_bmc", "Accept any certificate", {
    flag: "--insecure-bmc",
    hint: "A new BMC's certificate is rarely signed by a known authority.",
  }),
];

const ways = () => [
  forms.choice("driver", "Driver", DRIVERS, { flag: "--driver" }),
  forms.choice("boot", "How the agent boots", BOOTS),
];

function outlook({ nodes, differences, notes, failures, skipped }, inOurWords) {
  const more = nodes.length - ROWS_SHOWN;
  const columns = [
    ["Node", (node) => h("span", node.name ?? "no name"), "name"],
    ["Driver", (node) => node.driver],
    ["BMC", (node) => node.bmc],
    ["Model", (node) => node.model],
    ["MACs", (node) => node.macs.join(" "), "rest"],
  ];
  return [
    h(
      "p.lead",
      `This enrolls ${counted(nodes.length, "node")}.`,
      skipped > 0 &&
        ` It passes over ${skipped} that ${skipped > 1 ? "are" : "is"} enrolled already.`,
    ),
    ui.table(nodes.slice(0, ROWS_SHOWN), columns),
    more > 0 && h("p", ui.quiet(`There are ${more} more.`)),
    [...failures, ...notes].map((text) => h("p.warning", inOurWords(text))),
    differences.map((text) => h("p.warning", `Not changed: ${text}`)),
  ];
}

/** `request` turns the form's values into those of the route. */
function enrolling(label, { title, text, fields, request = (values) => values }) {
  function question() {
    let [checked, outcome] = [null, ""];

    async function send(client, { reason, ...values }, more) {
      const body = { ...forms.filled(request(values)), ...more };
      const answer = await client.send("POST", ["enrollment"], { body });
      const problems = [...answer.problems, ...answer.failures];
      if (answer.problems.length || (problems.length && !answer.nodes.length)) {
        throw refusalOf("Nothing was enrolled.", problems);
      }
      if (!answer.nodes.length) {
        throw refusalOf(`Nothing is new: ${answer.skipped} enrolled already.`, answer.differences);
      }
      return answer;
    }

    const hint = "The service logs in to each BMC. Nothing on the machines changes.";
    return {
      title,
      text,
      verb: "Enroll",
      fields: [...fields(), forms.tick("verify", "Then verify", { value: true, hint })],
      async check(values, inOurWords) {
        checked = await send(baremetal, values, { dry_run: true });
        return outlook(checked, inOurWords);
      },
      async run(values, api) {
        const { nodes, failures } = await send(api.baremetal, values);
        const news = failures.filter((each) => !checked.failures.includes(each));
        const subject = nodes.length > 1 ? counted(nodes.length, "node") : labelOf(nodes[0]);
        outcome = `Enrolled ${subject}.`;
        if (news.length) throw refusalOf(`${outcome} Not everything went as checked:`, news);
      },
      done: () => outcome,
    };
  }
  return asking(label, question);
}

const byForm = () =>
  enrolling("Add a node", {
    title: "Add a node",
    fields: () =>
      [
        forms.text("name", "Name", { required: true }),
        forms.text("address", "BMC address", {
          required: true,
          placeholder: "192.0.2.11, or a URL",
        }),
        login(true),
        forms.folded(
          "More",
          forms.text("macs", "MAC addresses", { hint: "An inspection finds them too." }),
          forms.text("resource_class", "Resource class"),
          ways(),
        ),
      ].flat(),
    request({ name, address, macs, resource_class: kind, ...rest }) {
      const ports = forms.words(macs).map((mac) => ({ address: mac }));
      const node = { name, resource_class: kind, driver_info: { bmc_address: address }, ports };
      return { ...rest, node: forms.filled(node) };
    },
  });

const bySheet = () =>
  enrolling("Import a sheet", {
    title: "Enroll the nodes of a sheet",
    text: [
      "A spreadsheet saved as CSV, with titles such as ",
      ui.code("name, bmc address, username, password, mac"),
      ". An inventory of Bifrost, TripleO or Metal3 will do too.",
    ],
    fields: () => [
      forms.file("file", "File", { accept: ".csv,.tsv,.txt,.yaml,.yml,.json" }),
      forms.folded("For rows that do not say", login(false), ways()),
      forms.folded(
        "Reading the file",
        forms.text("ignore_columns", "Columns to pass over", {
          flag: "--ignore-column",
          hint: "Their titles, with commas between them.",
        }),
        forms.choice("encoding", "Encoding", ENCODINGS, { flag: "--encoding" }),
      ),
    ],
    request: (values) => ({
      ...values,
      ignore_columns: values.ignore_columns?.split(",").map((title) => title.trim()),
    }),
  });

const byScan = () =>
  enrolling("Scan for BMCs", {
    title: "Scan for BMCs",
    text: "The service asks each address, and reads the machines behind those that answer.",
    fields: () =>
      [
        forms.text("scan", "Addresses", {
          required: true,
          flag: "--bmc",
          placeholder: "192.0.2.11-30 or 192.0.2.0/27",
          hint: "At most 256, with commas between ranges. That many can take a minute.",
        }),
        login(true),
        forms.text("name", "Names", {
          flag: "--name",
          placeholder: "r1-{n:02}, or else the serial number",
        }),
        forms.folded("More", ways()),
      ].flat(),
  });

export function enrollButtons() {
  if (!(may("baremetal:node:create") || may("baremetal:node:create:self_owned_node"))) return [];
  return [byForm(), bySheet(), may("baremetal:node:scan") && byScan()];
}
