// The verdict as it forms, and what the owner can do about it. The server chooses the words.

import { Refusal, call } from "./api.js";
import { showDisputes } from "./disputes.js";
import { $, element, redraw, say } from "./dom.js";

const ACTION_PATIENCE_MS = 600_000;

export async function refreshOverview() {
  const { overview } = await call("overview");
  if (!overview) return;
  const { verdict, disputes, slices, people } = overview;
  for (const part of document.querySelectorAll(".known")) part.hidden = false;
  $("#verdict").className = `banner ${verdict.tone}`;
  redraw($("#verdict"), verdict, ({ headline, sentences }) => [
    element("h2", {}, headline),
    ...sentences.map((sentence) => element("p", {}, sentence)),
  ]);
  $("#progress").value = overview.progress;
  for (const name of ["simulated", "spending", "advice", "scope", "caveat"]) {
    say(`#${name}`, overview[name]);
  }
  redraw($("#actions"), overview.actions, (actions) => actions.map(drawAction));
  redraw($("#models"), overview.models, drawTable);
  $("#slices").hidden = !slices.rows.length;
  say("#slices p", slices.legend);
  redraw($("#slices div"), slices, drawTable);
  $("#people").hidden = !people.rows.length;
  redraw($("#people div"), people, drawTable);
  showDisputes(disputes, (item, label) => act("settle", { item, label }));
}

let isActing = false;

/** Resolves to what came of it, in words. */
async function act(name, body) {
  if (isActing) return;
  isActing = true;
  say("#outcome", "Working on it…");
  try {
    let reply = await call(name, body, ACTION_PATIENCE_MS);
    if (reply.queried && confirm(`${body.label} is far from what was expected. Keep it?`)) {
      reply = await call(name, { ...body, outliers: true }, ACTION_PATIENCE_MS);
    }
    say("#outcome", reply.outcome);
    say("#enough", ""); // there may be new work, and the next pulse is a second away
    await refreshOverview();
  } catch (error) {
    say("#outcome", error instanceof Refusal ? error.message : "That may not have gone through.");
  } finally {
    isActing = false;
  }
  return $("#outcome").textContent;
}

function drawAction({ name, title, purpose, is_advised, body }) {
  const className = is_advised ? "primary" : "";
  return element(
    "div",
    { className: "action" },
    element("button", { id: name, className, onclick: () => act(name, body ?? {}) }, title),
    element("span", { className: "quiet" }, purpose),
  );
}

function drawTable({ headings, rows, chosen }) {
  const row = (tag, cells) =>
    element(
      "tr",
      { className: tag === "td" && cells[0] === chosen ? "chosen" : "" },
      ...cells.map((cell) => element(tag, {}, cell)),
    );
  return [element("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells)))];
}
