// The verdict as it forms, and what the owner can do about it. The server chooses the words.

import { Refusal, call } from "./api.js";
import { showDisputes } from "./disputes.js";
import { $, drawTable, element, redraw, say } from "./dom.js";
import { drawItem, folded } from "./items.js";

const ACTION_PATIENCE_MS = 600_000;
const NOTICE_MS = 8000;
const MORE = 10; // disputes at a time
const wanted = { open_shown: MORE, settled_shown: 0 };

export async function refreshOverview() {
  const { overview } = await call("overview", wanted);
  if (!overview) return;
  const { verdict, disputes, form } = overview;
  for (const part of document.querySelectorAll(".known")) part.hidden = false;
  say("#freshness", overview.is_updating ? "Updating…" : `Up to date at ${new Date().toLocaleTimeString()}`);
  $("#verdict").className = `banner ${verdict.tone}`;
  redraw($("#verdict"), verdict, ({ headline, sentences }) => [
    element("h2", {}, headline),
    ...sentences.map((sentence) => element("p", {}, sentence)),
  ]);
  $("#progress").value = overview.progress;
  for (const name of ["simulated", "spending", "advice", "scope", "caveat", "ties"]) {
    say(`#${name}`, overview[name]);
  }
  redraw($("#queued"), overview.queued, (queued) => queued.map(drawQueued));
  redraw($("#actions"), overview.actions, (actions) => actions.map(drawAction));
  showModels(overview);
  showPeople(overview.people);
  showSettled(overview.settled);
  showDisputes({ ...disputes, classes: form.classes }, (item, label) => act("settle", { item, label }));
}

function showModels({ models, other_models, cheaper, slices, confirmable, has_examples }) {
  redraw($("#models"), models, drawTable);
  for (const [id, table] of Object.entries({ "other-models": other_models, cheaper, slices })) {
    $(`#${id}`).hidden = !table.rows.length;
    redraw($(`#${id} div`), table, drawTable);
  }
  say("#other-models summary", `${other_models.rows.length} more`);
  say("#slices p", slices.legend);
  $("#any-model").hidden = !confirmable.length;
  redraw($("#tested"), confirmable.toSorted(), (names) => names.map((name) => new Option(name, name)));
  $("#examples").hidden = !has_examples;
}

function showPeople(people) {
  const action = (person) => {
    const isAside = people.set_aside.includes(person);
    const onclick = () => act(isAside ? "bring_back" : "set_aside", { person });
    const isFlagged = people.flagged.includes(person);
    return element(
      "div",
      {},
      isFlagged && element("small", { className: "flag" }, "Clearly worse than the others"),
      element("button", { onclick }, isAside ? "Bring back" : "Set aside"),
    );
  };
  $("#people").hidden = !people.rows.length;
  redraw($("#people div"), people, (table) => drawTable(table, action));
}

function showSettled({ total, shown }) {
  const drawCard = ({ question, answers, outcome }) =>
    element(
      "article",
      { className: "card" },
      ...drawItem(question, folded),
      ...answers.map(({ label, people }) => element("p", {}, element("b", {}, label), `: ${people}`)),
      element(
        "div",
        { className: "row" },
        element("span", {}, outcome),
        element("button", { onclick: () => act("reopen", { item: question.id }) }, "Reopen"),
      ),
    );
  $("#settled").hidden = !total;
  say("#settled > summary", `${total} settled dispute${total === 1 ? "" : "s"}`);
  redraw($("#settled > div"), shown, (cards) => cards.map(drawCard));
  $("#more-settled").hidden = shown.length === total;
}

let isActing = false;
let notice; // the timer after which it goes, since what still holds is elsewhere on the page

/** Resolves to what came of it, in words. */
async function act(name, body) {
  if (isActing) return;
  isActing = true;
  clearTimeout(notice);
  say("#outcome", "Working on it…");
  try {
    let reply = await call(name, body, ACTION_PATIENCE_MS);
    if (reply.queried && confirm(`${body.label} is far from what was expected. Keep it?`)) {
      reply = await call(name, { ...body, outliers: true }, ACTION_PATIENCE_MS);
    }
    $("#enough").hidden = true; // there may be new work, and the next pulse is a second away
    await refreshOverview();
    say("#outcome", reply.outcome);
  } catch (error) {
    say("#outcome", error instanceof Refusal ? error.message : "That may not have gone through.");
  } finally {
    isActing = false;
    notice = setTimeout(() => say("#outcome", ""), NOTICE_MS);
  }
  return $("#outcome").textContent;
}

const beside = (button, text) => element("div", { className: "action" }, button, text);

function drawAction({ name, title, purpose, is_advised, body }) {
  const className = is_advised ? "primary" : "";
  const button = element("button", { id: name, className, onclick: () => act(name, body ?? {}) }, title);
  return beside(button, element("span", { className: "quiet" }, purpose));
}

function drawQueued({ work, text }) {
  const onclick = () => act("cancel", { work });
  const button = element("button", { id: `cancel-${work}`, onclick }, "Cancel");
  return element("div", { className: "banner row" }, element("span", {}, text), button);
}

function want(changes) {
  Object.assign(wanted, changes);
  refreshOverview().catch(() => {});
}

async function showExamples() {
  const { examples } = await call("examples", {}, ACTION_PATIENCE_MS);
  const drawCard = (example) =>
    element("article", { className: "card" }, element("b", {}, example.heading), ...drawItem(example, folded));
  const none = element("p", {}, "So far they have differed on no item.");
  $("#examples > div").replaceChildren(...(examples.length ? examples.map(drawCard) : [none]));
}

$("#more-disputes").onclick = () => want({ open_shown: wanted.open_shown + MORE });
$("#more-settled").onclick = () => want({ settled_shown: wanted.settled_shown + MORE });
$("#settled").ontoggle = () => want({ settled_shown: $("#settled").open ? MORE : 0 });
$("#examples").ontoggle = () => $("#examples").open && showExamples().catch(() => {});
$("#any-model").onsubmit = (event) => {
  event.preventDefault();
  act("confirm", { model: $("#tested").value });
};
