// One item at a time. No answer is taken while another is on its way, so none meets an unseen item.

import { drawAnswers, needsSearch } from "./answers.js";
import { Refusal, call, deliver, insist, unsent } from "./api.js";
import { $, drawItem, element, say } from "./dom.js";

let by, question, queried;
let isBusy = false;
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
  $("#label").ariaBusy = "true";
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
    $("#label").ariaBusy = "false";
  }
}

function give(label, outliers = false) {
  if (!question) return;
  exclusively(async () => {
    say("#last", "");
    const reply = await deliver({ ticket: question.ticket, by, label, outliers });
    if (reply.queried) return query(label);
    say("#last", reply.note ?? (label === null ? "Skipped" : `Saved: ${label}`));
    show(reply);
  });
}

function undo() {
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
  if (!question) return wait(reply.is_exhausted);

  const modifier = needsSearch(form) ? "Alt+" : "";
  $("#skip kbd").textContent = `${modifier}S`;
  $("#undo kbd").textContent = `${modifier}U`;
  $("#item").replaceChildren(...drawItem(question));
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
