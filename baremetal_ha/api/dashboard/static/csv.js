// Hands a table to the reader as a file, with the columns of `baremetal-ha report --csv`.

import { h } from "./dom.js";

// What a spreadsheet would run as a formula, also if it splits cells at semicolons.
const FORMULA = /(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])/g;

function cell(value) {
  const text = `${value ?? ""}`.replace(FORMULA, "$1'");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** As spreadsheets read a time. It is in UTC. */
export const utc = (time) => time?.slice(0, 19).replace("T", " ");

/** The first record's keys are the titles. */
export function download(name, records) {
  const rows = [Object.keys(records[0]), ...records.map(Object.values)];
  const lines = rows.map((row) => `${row.map(cell).join(",")}\r\n`);
  // Without the mark, Excel does not take the file for UTF-8.
  const address = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
