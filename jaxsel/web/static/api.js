// Talking to the server, and keeping answers in the browser until it has them.

import { say } from "./dom.js";

const RETRY_MS = 500;
const PATIENCE_MS = 10_000;
let selection = "";

/** The server has understood, and says no. Sending it again would not help. */
export class Refusal extends Error {}

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));

export async function call(name, body = {}, patience = PATIENCE_MS) {
  let response;
  try {
    response = await fetch(`api/${name}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "Jaxsel-Selection": selection },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(patience),
    });
    if (!response.ok) throw new Error(await response.text());
    const reply = await response.json();
    say("#connection", "");
    if (reply.refusal) throw new Refusal(reply.refusal);
    return reply;
  } catch (error) {
    if (!(error instanceof Refusal)) {
      const reason = response?.ok === false ? error.message : "No connection to the server.";
      const last = unsent().at(-1);
      const kept = last ? ` Your ${last.label === null ? "skip" : "answer"} is kept in this browser.` : "";
      say("#connection", `${reason}${kept} Trying again…`);
    }
    throw error;
  }
}

/** Calls until the server replies. Only for calls that are harmless to repeat. */
export async function insist(name, body) {
  for (;;) {
    try {
      return await call(name, body);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      await pause(RETRY_MS);
    }
  }
}

export async function connect() {
  const about = await insist("about");
  selection = about.selection;
  return about;
}

const outbox = () => `unsent ${selection} `;

/** The answers that the server has not acknowledged, from this tab or a closed one. */
export function unsent() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(outbox()));
  return keys.map((key) => JSON.parse(localStorage.getItem(key)));
}

export async function deliver(answer) {
  const key = `${outbox()}${answer.ticket || answer.corrects} ${answer.by}`;
  localStorage.setItem(key, JSON.stringify(answer));
  try {
    return await insist("answer", answer);
  } finally {
    localStorage.removeItem(key);
  }
}
