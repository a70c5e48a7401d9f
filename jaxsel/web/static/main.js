// Which view is shown, who is labelling, the keyboard, and the pulse that notices a lost server.

import { call, connect, pause } from "./api.js";
import { $, say } from "./dom.js";
import { showHistory } from "./history.js";
import { actionFor, focusAnswer, startLabelling, takesText } from "./labelling.js";
import { refreshOverview } from "./overview.js";

const PULSE_MS = 1000;
const VIEWS = ["label", "history", "overview"];

// Each tab keeps its own name, and a new one starts with the latest.
let name = sessionStorage.getItem("name") ?? localStorage.getItem("name");
let startedAs;

function route() {
  const wanted = VIEWS.find((view) => location.hash === `#${view}`) ?? "label";
  const view = wanted === "overview" || name ? wanted : "welcome";
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== view;
  for (const each of VIEWS) $(`#to-${each}`).ariaCurrent = each === wanted ? "page" : null;
  document.body.dataset.view = view;
  say("#who", name);
  if (view === "welcome") $("#name").select();
  if (view === "overview") refreshOverview().catch(() => {});
  if (view === "history") showHistory(name).catch(() => {});
  if (view !== "label") return $("#item audio")?.pause();
  // Somebody who only watches the overview holds no item.
  if (startedAs !== name) {
    sessionStorage.setItem("name", name);
    startLabelling((startedAs = name));
  }
  focusAnswer();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.isComposing) return;
  const { target } = event;
  if (event.key === "Escape") return target.blur();
  // With Alt, a Mac types another character.
  const key = (event.altKey ? event.code.replace(/^Key/, "") : event.key).toLowerCase();
  if (event.altKey ? !/^[hiklmopsu]$/.test(key) : target.matches("input, select, textarea")) return;
  if (!event.altKey && takesText()) {
    if (/^\S$/u.test(key)) focusAnswer(); // and so the character lands in the box
    return;
  }
  const view = VIEWS.find((each) => each[0] === key);
  const action = view ? () => (location.hash = view) : !$("#label").hidden && actionFor(key);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
}

async function pulse() {
  const { problem, enough, tally } = await call("pulse", { by: name ?? "" });
  say("#problem", problem);
  $("#enough").hidden = !enough;
  say("#enough span", enough);
  say("#tally", tally);
  if (!$("#overview").hidden) await refreshOverview();
}

$("#naming").onsubmit = (event) => {
  event.preventDefault();
  name = $("#name").value.trim();
  localStorage.setItem("name", name);
  $("#name").blur();
  route();
};
$("#who").onclick = () => {
  if ($("#label").matches(".sending")) return; // an answer is on its way under this name
  $("#name").value = name;
  name = null;
  location.hash = "label";
  route();
};

const about = await connect();
document.title = $("#title").textContent = about.title;
for (const place of document.querySelectorAll("[data-word]")) place.textContent = about[place.dataset.word];
$("#instructions").hidden = !about.instructions;
$("#instructions p").textContent = about.instructions;
addEventListener("hashchange", route);
addEventListener("keydown", onKey);
route();
for (;;) {
  await pulse().catch(() => {}); // `call` has shown what went wrong
  await pause(PULSE_MS);
}
