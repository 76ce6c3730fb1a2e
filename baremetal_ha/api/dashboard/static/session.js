// Who is signed in: the credentials, which the open tabs share, and what policy lets them do.

const TOKEN = "baremetal-ha token";

// A password stays in memory. A token, which expires, outlives a reload of this tab.
let basic = null;

export const credentials = {
  useToken: (token) => sessionStorage.setItem(TOKEN, token),
  usePassword(user, password) {
    basic = btoa(String.fromCharCode(...new TextEncoder().encode(`${user}:${password}`)));
  },
  forget() {
    basic = null;
    sessionStorage.removeItem(TOKEN);
    viewer.rules = new Set();
  },
  known: () => Boolean(basic ?? sessionStorage.getItem(TOKEN)),
  headers() {
    const token = sessionStorage.getItem(TOKEN);
    return basic ? { Authorization: `Basic ${basic}` } : token ? { "X-Auth-Token": token } : {};
  },
};

export const viewer = { rules: new Set() };

/** For a rule that is about no one node. The Instance HA API's rules go without their prefix. */
export const may = (rule) => viewer.rules.has(rule) || viewer.rules.has(`os_masakari_api:${rule}`);

// Only pages of this origin can listen, and nothing is written to the disk.
const channel = new BroadcastChannel(`baremetal-ha ${location.pathname}`);
let asking = false;

/** Sends `answered` once another tab has lent its credentials, and `signed-out`. */
export const otherTabs = {
  events: new EventTarget(),
  ask() {
    asking = true;
    channel.postMessage({ kind: "question" });
  },
  signOut() {
    asking = false;
    channel.postMessage({ kind: "signed-out" });
  },
};

channel.onmessage = ({ data }) => {
  if (data.kind === "question" && credentials.known()) {
    channel.postMessage({ kind: "answered", basic, token: sessionStorage.getItem(TOKEN) });
  } else if (data.kind === "answered" && asking && !credentials.known()) {
    asking = false;
    basic = data.basic;
    if (data.token) credentials.useToken(data.token);
    otherTabs.events.dispatchEvent(new Event("answered"));
  } else if (data.kind === "signed-out" && credentials.known()) {
    otherTabs.events.dispatchEvent(new Event("signed-out"));
  }
};
