// The two public APIs.

import { credentials } from "./session.js";

const READ_TIMEOUT = 15_000;
// A scan of 256 silent addresses takes about a minute.
const SLOW_TIMEOUT = 240_000;

let skew = 0;

export class Refusal extends Error {
  /** `status` is 0 when there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** By the service's clock, which the browser's need not agree with. */
export const now = () => Date.now() + skew;

function client(base, version, reason) {
  async function send(method, path, { query = {}, body, slow = method !== "GET" } = {}) {
    const url = new URL(base + path.map(encodeURIComponent).join("/"), document.baseURI);
    for (const [name, value] of Object.entries(query)) {
      if (value) url.searchParams.set(name, value);
    }
    const headers = { "OpenStack-API-Version": version, ...credentials.headers() };
    if (body) headers["Content-Type"] = "application/json";
    if (reason) headers["X-Audit-Reason"] = encodeURIComponent(reason.toWellFormed());
    let response, text;
    try {
      response = await fetch(url, {
        method,
        headers,
        body: JSON.stringify(body),
        cache: "no-store",
        credentials: ownCredentials ? "omit" : "same-origin",
        signal: AbortSignal.timeout(slow ? SLOW_TIMEOUT : READ_TIMEOUT),
      });
      text = await response.text();
    } catch {
      const doubt = method === "GET" ? "" : " It may have taken the request all the same.";
      throw new Refusal(`The service does not answer.${doubt}`, 0);
    }
    noteClock(response);
    if (!response.ok) throw new Refusal(complaint(text, response.status), response.status);
    return text && JSON.parse(text);
  }

  return {
    send,
    get: (path, query) => send("GET", path, { query }),
    /** All pages of the list that the path's last part names. */
    async every(path, query) {
      const found = [];
      for (;;) {
        const answer = await send("GET", path, { query: { ...query, marker: found.at(-1)?.uuid } });
        if (!answer[path.at(-1)].length) return found;
        found.push(...answer[path.at(-1)]);
      }
    },
  };
}

let ownCredentials = false;

/** Keeps the browser from asking for a Basic password itself, which it would never forget. */
export function silenceBrowserPrompt() {
  ownCredentials = true;
}

function noteClock(response) {
  const difference = Date.parse(response.headers.get("Date")) + 500 - Date.now();
  // The header has whole seconds, and following each would make the ages jitter.
  if (Math.abs(difference - skew) > 3000) skew = difference;
}

function complaint(text, status) {
  try {
    const body = JSON.parse(text);
    const [fault] = Object.values(body);
    return body.error_message ? JSON.parse(fault).faultstring : fault.message.toString();
  } catch {
    return `The answer has HTTP status ${status}, and is not the service's own.`;
  }
}

/** For one part of a page: its refusal becomes a value, so that the rest is still shown. */
export async function optional(request) {
  try {
    return await request;
  } catch (error) {
    if (!(error instanceof Refusal) || error.status === 401) throw error;
    return error;
  }
}

export const failed = (answer) => answer instanceof Refusal;

/** Both APIs, for requests that the audit keeps with this reason. */
export const signed = (reason) => ({
  baremetal: client("../v1/", "baremetal 1.115", reason),
  instanceHa: client("instance-ha/v1/", "instance-ha 1.3", reason),
});

export const { baremetal, instanceHa } = signed();
export const dashboard = client("", "baremetal 1.115");
