// One item at a time. No answer is taken for an item that the person cannot have seen.

import { drawAnswers, isTyped } from "./answers.js";
import { Refusal, call, deliver, insist, unsent } from "./api.js";
import { $, GLANCE_MS, drawItem, element, say } from "./dom.js";
import { isMediaShown, watchMedia } from "./media.js";

let by, question, queried;
let isBusy = false;
let glance; // the timer that runs while an item is too new to be answered
let areAnswersTyped = false;
let turn = 0; // counts what was shown, so that a late reply never replaces something newer

export function startLabelling(name) {
  by = name;
  turn += 1;
  exclusively(async () => {
    let held;
    for (const answer of unsent()) {
      if ((await deliver(answer)).queried) held = answer;
    }
    show(await insist("take", { by }));
    if (held && held.ticket === question?.ticket) query(held.label);
  });
}

async function exclusively(work) {
  if (isBusy) return;
  isBusy = true;
  showReadiness();
  say("#refusal", "");
  try {
    await work();
  } catch (error) {
    say("#refusal", error instanceof Refusal ? error.message : "That may not have gone through.");
    // Meanwhile the item may have left the pool, or an undo may have brought back another.
    const now = await insist("take", { by });
    if (!question || now.question?.ticket !== question.ticket) show(now);
  } finally {
    isBusy = false;
    showReadiness();
  }
}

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
  exclusively(async () => {
    say("#last", "");
    const reply = await deliver({ ticket: question.ticket, by, label, outliers });
    if (reply.queried) return query(label);
    say("#last", reply.note ?? (label === null ? "Skipped" : `Saved: ${label}`));
    show(reply);
  });
}

function undo() {
  if (glance) return;
  exclusively(async () => {
    show(await call("undo", { by }));
    say("#last", "Undone");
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

function show(reply) {
  const { form } = reply;
  question = reply.question;
  turn += 1;
  $("#query").hidden = true;
  $("#skip").disabled = !question;
  $("#item").dataset.ticket = question?.ticket ?? "";
  $("#item").dataset.id = question?.id ?? "";
  $("#lacking").hidden = true;
  areAnswersTyped = isTyped(form);
  allowAGlance();
  if (!question) return wait(reply.is_exhausted);

  $("#item").replaceChildren(...drawItem(question));
  watchMedia(allowAGlance);
  document.body.classList.toggle("typed", areAnswersTyped);
  $("#answers").replaceChildren(...drawAnswers(form, give));
  scrollTo(0, 0);
  focusAnswer();
  // A browser refuses to play before the first key or click.
  if (!$("#label").hidden) $("#item audio")?.play().catch(() => {});
}

async function wait(isExhausted) {
  const mine = turn;
  $("#answers").replaceChildren();
  for (;;) {
    const text = isExhausted ? "Nothing is left for you to answer." : "Picking the next item…";
    if ($("#item").textContent !== text) {
      $("#item").replaceChildren(element("p", { className: "waiting" }, text));
    }
    const reply = await insist("take", { by, wait: true });
    if (turn !== mine) return;
    if (reply.question) return show(reply);
    isExhausted = reply.is_exhausted;
  }
}

export function focusAnswer() {
  if (!$("#answers .choices")) $("#answers input")?.focus({ preventScroll: true });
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
    p: togglePlaying,
    i: () => $("#instructions").toggleAttribute("open"),
    k: () => $("#query").hidden || give(queried, true),
    "/": () => $("#answers input")?.focus(),
  };
  const choice = [...document.querySelectorAll("[data-key]")].find((b) => b.dataset.key === key);
  return choice ? () => choice.click() : actions[key];
}

$("#skip").onclick = () => give(null);
$("#undo").onclick = undo;
$("#keep").onclick = () => give(queried, true);
$("#change").onclick = closeQuery;
$("#answers").addEventListener("input", () => ($("#query").hidden = true));
