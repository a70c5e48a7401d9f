// One item at a time. No answer is taken for an item that the person cannot have seen.

import { drawAnswers, isTyped } from "./answers.js";
import { Refusal, call, deliver, insist, unsent } from "./api.js";
import { $, GLANCE_MS, element, say } from "./dom.js";
import { drawItem } from "./items.js";
import { isMediaLacking, isMediaShown, reloadMedia, watchMedia } from "./media.js";

const RELOAD_MS = 2000;
const ARROWS = { left: "arrowleft", right: "arrowright" };

let by, question, queried;
let corrected; // the earlier answer, while the person is changing it
let shownSoFar = 0;
let started;
let isBusy = false;
let glance; // the timer that runs while an item is too new to be answered
let areAnswersTyped = false;
let turn = 0; // counts what was shown, so that a late reply never replaces something newer

export function startLabelling(name) {
  by = name;
  turn += 1;
  say("#last", "");
  started = exclusively(async () => {
    let held;
    for (const answer of unsent()) {
      if ((await deliver(answer)).queried) held = answer;
    }
    show(await insist("take", { by }));
    if (held && held.ticket === question?.ticket) query(held.label);
  });
}

/** Shows an item from the person's history, so that they can answer it anew. */
export async function correct(earlier, form) {
  await started;
  if (!isBusy) show({ question: earlier.question, form }, earlier);
}

async function exclusively(work) {
  if (isBusy) return;
  isBusy = true;
  showReadiness();
  say("#refusal", "");
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say("#refusal", error.message);
    say("#last", "");
    const now = await insist("take", { by }); // meanwhile the item may have left the pool
    if (!corrected && !isShown(now.question)) show(now);
  } finally {
    isBusy = false;
    showReadiness();
  }
}

const isShown = (other) => Boolean(question) && other?.ticket === question.ticket;

function showReadiness() {
  $("#label").classList.toggle("sending", isBusy);
  $("#label").ariaBusy = String(isBusy || glance !== undefined);
}

/** A double tap or a second key press would otherwise answer the next item. */
function allowAGlance() {
  clearTimeout(glance);
  glance = setTimeout(() => {
    glance = undefined;
    showReadiness();
  }, GLANCE_MS);
  showReadiness();
}

function give(label, outliers = false) {
  if (!question || glance || (label !== null && !isMediaShown())) return;
  if (corrected && label === null) return;
  exclusively(async () => {
    say("#last", "Saving…");
    const corrects = corrected ? question.id : "";
    const drafted = label !== null && Boolean($("#answers [data-drafted]"));
    const reply = await deliver({ ticket: question.ticket, by, label, outliers, corrects, drafted });
    const saved = `${corrects ? "Corrected" : "Saved"}: ${label}`;
    say("#last", reply.queried ? "" : (reply.note ?? (label === null ? "Skipped" : saved)));
    if (reply.queried) return query(label);
    show(reply);
  });
}

function undo() {
  if (glance || corrected) return;
  exclusively(async () => {
    say("#last", "Undoing…");
    try {
      show(await call("undo", { by }));
      say("#last", "Undone");
    } catch (error) {
      if (error instanceof Refusal) throw error;
      // To send it again could take back two answers. If it did arrive, that item comes first.
      say("#last", "Waiting for the server…");
      const now = await insist("take", { by });
      const hasArrived = Boolean(now.question) && !isShown(now.question);
      if (hasArrived) show(now);
      say("#last", hasArrived ? "Undone" : "Not undone, as the server was away. Try again.");
    }
  });
}

function query(label) {
  queried = label;
  $("#query p").textContent =
    `${label} is far from what was expected. Is it right, and in the right unit?`;
  $("#query").hidden = false;
  allowAGlance(); // its buttons appear where the Save button was
  $("#answers input").select();
}

function closeQuery() {
  $("#query").hidden = true;
  $("#answers input")?.select();
}

function show(reply, earlier) {
  const { form } = reply;
  const justRead = question?.parts.map((part) => part.value) ?? [];
  [question, corrected] = [reply.question, earlier];
  if (reply.tally) say("#tally", reply.tally);
  $("#correcting").hidden = !corrected;
  $("#correcting p").textContent = `You ${corrected?.label ? `said ${corrected.label}` : "skipped it"}. Give the right answer.`;
  $("#undo").disabled = Boolean(corrected);
  turn += 1;
  $("#query").hidden = true;
  $("#skip").disabled = !question || Boolean(corrected);
  $("#item").dataset.ticket = question?.ticket ?? "";
  $("#item").dataset.id = question?.id ?? "";
  $("#lacking").hidden = true;
  areAnswersTyped = isTyped(form);
  allowAGlance();
  if (!question) return wait(reply.idle);

  $("#item").replaceChildren(...drawItem(question, (part) => !part.is_output && justRead.includes(part.value)));
  shownSoFar += 1;
  // Both outputs of a vote get the mark, so that neither stands out.
  const headings = corrected ? [] : document.querySelectorAll("#item .output h3");
  for (const heading of headings) heading.append(element("mark", {}, `New, no. ${shownSoFar}`));
  $("#source").hidden = !$("#item .markdown");
  watchMedia(allowAGlance);
  document.body.classList.toggle("typed", areAnswersTyped);
  $("#answers").replaceChildren(...drawAnswers(form, give, reply.drafts, corrected?.label ?? ""));
  $("#reading").scrollTo(0, 0);
  focusAnswer();
  // A browser refuses to play before the first key or click.
  if (!$("#label").hidden) $("#item audio")?.play().catch(() => {});
}

async function wait(text) {
  const mine = turn;
  $("#answers").replaceChildren();
  for (;;) {
    if ($("#item").textContent !== text) {
      $("#item").replaceChildren(element("p", { className: "waiting" }, text));
    }
    const reply = await insist("take", { by, wait: true });
    if (turn !== mine) return;
    if (reply.question) return show(reply);
    text = reply.idle;
  }
}

/** To ask for the item again also lets a server that has restarted serve its files. */
async function retryMedia() {
  if (!question || corrected || isBusy || !isMediaLacking() || $("#label").hidden) return;
  const mine = turn;
  const now = await call("take", { by });
  if (turn !== mine || isBusy) return;
  if (JSON.stringify(now.question) === JSON.stringify(question)) reloadMedia();
  else show(now);
}

/** Without a box to type in, the arrow keys scroll the item. */
export function focusAnswer() {
  const box = !$("#answers .choices") && $("#answers :is(input, textarea)");
  (box || $("#reading")).focus({ preventScroll: true });
}

function toggleSource() {
  $("#source").ariaPressed = String(document.body.classList.toggle("as-source"));
}

export const takesText = () => areAnswersTyped && !$("#label").hidden;

function togglePlaying() {
  const audio = $("#item audio");
  if (audio?.paused) audio.play().catch(() => {});
  else audio?.pause();
}

/** What a key does here, if anything. */
export function actionFor(key) {
  const actions = {
    s: () => give(null),
    u: undo,
    m: toggleSource,
    p: togglePlaying,
    i: () => $("#instructions").toggleAttribute("open"),
    k: () => $("#query").hidden || give(queried, true),
    "/": () => $("#answers input")?.focus(),
  };
  const choice = [...document.querySelectorAll("[data-key]")].find((button) =>
    [button.dataset.key, ARROWS[button.lastChild.textContent]].includes(key),
  );
  return choice ? () => choice.click() : actions[key];
}

$("#skip").onclick = () => give(null);
$("#undo").onclick = undo;
$("#source").onclick = toggleSource;
$("#leave").onclick = () => exclusively(async () => show(await insist("take", { by })));
setInterval(() => retryMedia().catch(() => {}), RELOAD_MS);
$("#keep").onclick = () => give(queried, true);
$("#change").onclick = closeQuery;
$("#answers").addEventListener("input", () => ($("#query").hidden = true));
