import { Refusal, dashboard } from "../api.js";
import { h, render } from "../dom.js";
import { credentials } from "../session.js";
import { button, quiet } from "../widgets.js";

const field = (label, name, attributes, hint) =>
  h(
    "label",
    h("span", label, hint && quiet(` ${hint}`)),
    h("input", { name, spellcheck: "false", autocapitalize: "none", ...attributes }),
  );

// Who signed in last, but for the password, so that a token's expiry costs little typing.
let last = {};

const passwordFields = (account) => [
  field("User", "user", { required: true, autocomplete: "username", value: account?.user }),
  field("Password", "password", {
    type: "password",
    required: true,
    autocomplete: "current-password",
    value: account?.password,
  }),
];

const WAYS = {
  http_basic: {
    fields: passwordFields,
    use: ({ user, password }) => credentials.usePassword(user.trim(), password),
  },
  keystone: {
    fields: (account) => [
      passwordFields(account),
      field("Domain", "domain", { required: true, value: account?.domain ?? "Default" }),
      field("Project", "project", { value: account?.project }, "(empty for the whole system)"),
      field(
        "Project's domain",
        "project_domain",
        { value: account?.project_domain },
        "(if not the user's)",
      ),
    ],
    async use({ password, ...names }) {
      const trimmed = Object.entries(names).map(([name, value]) => [name, value.trim()]);
      const body = { ...Object.fromEntries(trimmed), password };
      credentials.useToken((await dashboard.send("POST", ["token"], { body })).token);
    },
    other: ["Use a token instead", "token"],
  },
  token: {
    fields: () =>
      field("Token", "token", { type: "password", required: true }, "(openstack token issue)"),
    use({ token }) {
      if (!/^[!-~]+$/.test(token.trim())) throw new Refusal("That is not a Keystone token.", 400);
      credentials.useToken(token.trim());
    },
    other: ["Use a password instead", "keystone"],
  },
};

/** `enter` opens the dashboard with the new credentials, and fails if they are refused. */
export function signIn(main, strategy, { reason, account, enter }) {
  document.title = "Sign in · baremetal-ha";
  const way = WAYS[strategy];
  const complaint = h("p.complaint", { role: "alert" }, reason);
  if (!way) {
    // Without authentication of our own, only a proxy can have refused.
    return render(main, h("h1", "Signed out"), h("p", "Reload the page to sign in again."));
  }

  async function onsubmit(event) {
    event.preventDefault();
    render(complaint);
    try {
      const { password, token, ...names } = Object.fromEntries(new FormData(event.target));
      await way.use({ ...names, ...(strategy === "token" ? { token } : { password }) });
      last = names;
      await enter();
    } catch (error) {
      credentials.forget();
      const badToken = strategy === "token" && error.status === 401;
      render(complaint, badToken ? "Keystone does not accept that token." : error.message);
    }
  }

  const [otherLabel, other] = way.other ?? [];
  main.replaceChildren(
    h(
      "form.panel.sign-in",
      { onsubmit },
      h("h1", "Sign in"),
      account && h("p", quiet("The demo's account is filled in.")),
      way.fields(account ?? (reason ? last : {})),
      complaint,
      h(
        "div.actions",
        h("button.solid", { type: "submit" }, "Sign in"),
        other && button(otherLabel, () => signIn(main, other, { account, enter })),
      ),
    ),
  );
  const inputs = [...main.querySelectorAll("input")];
  (inputs.find((input) => input.required && !input.value) ?? inputs[0]).focus();
}
