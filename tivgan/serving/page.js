// The page of `tivgan serve`. Users' text only ever goes into textContent and value, so it is never markup.
"use strict";

const TYPING_PAUSE_MS = 300; // Before a prompt that is no training caption is sent, since reading one takes a while.
const POLL_MS = 1500;

const element = (id) => document.getElementById(id);
let captions = new Set();
let shown = {}; // The last answer of /state.
let pending = null;
let timer = null;

function make(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function tell(...parts) {
  element("message").replaceChildren(...parts);
}

function order(format) {
  const number = (id) => (element(id).value === "" ? null : Number(element(id).value));
  const blendPrompt = element("blend-prompt").value.trim() || null;
  const blendSeed = number("blend-seed");
  return {
    prompt: element("prompt").value.trim(),
    seed: number("seed") ?? 0,
    truncation: number("truncation"),
    frames: number("frames"),
    loop: element("loop").checked,
    blend_prompt: blendPrompt,
    blend_seed: blendSeed,
    blend: blendPrompt === null && blendSeed === null ? null : number("blend"),
    format,
  };
}

// The clips as a blob. If there are none, the page says why.
async function request(wanted, signal) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch("/clips", { method: "POST", headers, body: JSON.stringify(wanted), signal });
  if (!response.ok) {
    const isJson = response.headers.get("Content-Type")?.includes("json");
    refuse(isJson ? await response.json() : { error: await response.text() }, wanted);
    return null;
  }
  const prompts = [wanted.prompt, wanted.blend_prompt];
  const readAs = JSON.parse(response.headers.get("Read-As")).filter((name, n) => name && !captions.has(prompts[n]));
  const blob = await response.blob();
  tell(readAs.length ? `Read as “${readAs.join("” and “")}”.` : "");
  return blob;
}

function refuse({ error, prompt, nearest = [] }, wanted) {
  const field = prompt === undefined || prompt === wanted.prompt ? "prompt" : "blend-prompt";
  const offers = nearest.map((caption) => Object.assign(make("button", caption), { onclick: () => fill(field, caption) }));
  tell(nearest.length ? `${error} Nearest:` : error, ...offers);
  element("clips").classList.add("stale");
}

async function draw() {
  clearTimeout(timer);
  pending?.abort();
  const wanted = order("webp");
  if (!wanted.prompt) return tell("Type a prompt, or pick a caption.");
  const { signal } = (pending = new AbortController());
  if (!isKnown(wanted)) tell("Reading the prompt…");
  try {
    const blob = await request(wanted, signal);
    if (!blob || signal.aborted) return;
    const clips = element("clips");
    URL.revokeObjectURL(clips.src);
    Object.assign(clips, { src: URL.createObjectURL(blob), hidden: false, className: "" });
  } catch (error) {
    if (!signal.aborted) tell("The server does not answer.");
  }
}

function isKnown(wanted) {
  return captions.has(wanted.prompt) && (wanted.blend_prompt === null || captions.has(wanted.blend_prompt));
}

function typed() {
  clearTimeout(timer);
  timer = setTimeout(draw, isKnown(order()) ? 0 : TYPING_PAUSE_MS);
}

function fill(id, value) {
  element(id).value = value;
  draw();
}

async function download(format) {
  const blob = await request(order(format)).catch(() => tell("The server does not answer."));
  if (!blob) return;
  const link = Object.assign(make("a", ""), { href: URL.createObjectURL(blob), download: `clips.${format}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

async function showModel(state) {
  const names = await (await fetch("/captions")).json();
  captions = new Set(names);
  element("caption").replaceChildren(new Option("Pick a caption", ""), ...names.map((name) => new Option(name, name)));
  element("position").textContent = `iteration ${state.iteration}, trained to ${state.frames} frames`;
  element("frames").placeholder = state.frames;
  if (!shown.model && !element("prompt").value) element("prompt").value = names[0];
  draw();
}

function showTraining({ status, sample, scores }) {
  element("training").hidden = !status && !sample && !scores.length;
  const left = status?.state === "running" && status.seconds_left ? `, about ${Math.ceil(status.seconds_left / 60)} min left` : "";
  element("status").textContent = status ? `The run is ${status.state}, at iteration ${status.iteration}${left}.` : "";
  if (sample && sample !== shown.sample) Object.assign(element("sample"), { src: `/sample.gif?${sample}`, hidden: false });
  const names = Object.keys(scores[0] ?? {});
  const cell = (value) => make("td", typeof value === "number" && !Number.isInteger(value) ? value.toFixed(3) : (value ?? "-"));
  const table = element("scores");
  table.replaceChildren();
  table.insertRow().append(...names.map((name) => make("th", name.replaceAll("_", " "))));
  for (const row of scores) table.insertRow().append(...names.map((name) => cell(row[name])));
}

async function follow() {
  try {
    const state = await (await fetch("/state")).json();
    element("name").textContent = document.title = state.name;
    if (!state.model) tell("The run has not saved a checkpoint yet. Clips will play as soon as it has.");
    else if (state.model !== shown.model) await showModel(state);
    showTraining(state);
    shown = state;
  } catch (error) {
    tell("The server does not answer.");
  }
  setTimeout(follow, POLL_MS);
}

for (const id of ["prompt", "blend-prompt"]) element(id).oninput = typed;
for (const id of ["seed", "truncation", "frames", "loop", "blend-seed", "blend"]) element(id).oninput = draw;
for (const format of ["mp4", "gif"]) element(format).onclick = () => download(format);
element("shuffle").onclick = () => fill("seed", Math.floor(Math.random() * 1e6));
element("caption").onchange = ({ target }) => {
  if (target.value) fill("prompt", target.value);
  target.value = "";
};
follow();
