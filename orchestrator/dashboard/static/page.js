// The server renders every view. This reads the page again when its address changes or time
// passes, and replaces the parts that differ.

import { drawCharts, handOverChart } from "./charts.js";

const main = document.querySelector("main");
const asServed = new Map([...main.querySelectorAll("[data-part]")].map((x) => [x.id, x.outerHTML]));
const TYPING_PAUSE_MS = 250;
let latestReading = 0;
let shownFor = location.href;
let refreshTimer;
let typingTimer;

function enliven(root) {
  const style = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" };
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { ...style, hourCycle: "h23" });
    time.title = time.dateTime;
  }
  root.querySelectorAll("[data-source]").forEach(loadCode);
  drawCharts(root);
}

async function loadCode(block) {
  const { text, error } = await fetch(block.dataset.source)
    .then((response) => response.json())
    .catch(() => ({ error: "The dashboard does not answer." }));
  block.textContent = text ?? error;
  block.classList.toggle("error", Boolean(error));
  block.removeAttribute("aria-busy");
}

async function read({ isRefresh = false } = {}) {
  const reading = ++latestReading;
  const address = location.href;
  const response = await fetch(address).catch(() => null);
  const text = await response?.text().catch(() => null);
  if (reading !== latestReading) return;
  const hasFailed = !text || (isRefresh && !response.ok);
  document.getElementById("connection").textContent = hasFailed ? "Not connected" : "";
  if (!hasFailed) {
    shownFor = address;
    show(new DOMParser().parseFromString(text, "text/html"), isRefresh);
  }
  scheduleRefresh();
}

function show(page, isRefresh) {
  const fresh = page.querySelector("main");
  if (fresh?.dataset.page !== main.dataset.page) return location.reload();
  main.dataset.refresh = fresh.dataset.refresh;
  for (const part of fresh.querySelectorAll("[data-part]")) {
    const old = document.getElementById(part.id);
    if (!old) return location.reload();
    const isBeingRead = !getSelection().isCollapsed && old.contains(getSelection().anchorNode);
    if (asServed.get(part.id) === part.outerHTML || (isRefresh && isBeingRead)) continue;
    asServed.set(part.id, part.outerHTML);
    const scrolled = old.querySelector(".scroll")?.scrollLeft;
    handOverChart(old, part);
    old.replaceWith(part);
    part.querySelector(".scroll")?.scrollTo({ left: scrolled });
    enliven(part);
  }
}

function scheduleRefresh() {
  clearTimeout(refreshTimer);
  if (!main.dataset.refresh) return;
  const refresh = () => (document.hidden ? scheduleRefresh() : read({ isRefresh: true }));
  refreshTimer = setTimeout(refresh, 1000 * main.dataset.refresh);
}

function applyControl(control, record) {
  const url = new URL(location.href);
  for (const key of [...url.searchParams.keys()]) {
    if (key.endsWith(".page") || key === control.name) url.searchParams.delete(key);
  }
  if (control.value) url.searchParams.set(control.name, control.value);
  history[record](null, "", url);
  read();
}

// A link knows the address that it was served for, and a filter may have been typed since.
function followed(link) {
  const url = new URL(location.href);
  const [before, after] = [shownFor, link.href].map((each) => new URL(each).searchParams);
  for (const key of new Set([...before.keys(), ...after.keys()])) {
    if (!after.has(key)) url.searchParams.delete(key);
    else if (after.get(key) !== before.get(key)) url.searchParams.set(key, after.get(key));
  }
  return url;
}

main.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-stay]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    history.pushState(null, "", followed(link));
    read();
  } else if (event.target.matches("[data-copy]")) {
    const block = event.target.closest(".card").querySelector("pre");
    getSelection().selectAllChildren(block);
    navigator.clipboard?.writeText(block.textContent).catch(() => {}); // it stays selected
  }
});

main.addEventListener("change", ({ target }) => {
  if (!target.form && target.type !== "search") applyControl(target, "pushState");
});

main.addEventListener("input", ({ target }) => {
  if (target.type !== "search") return;
  clearTimeout(typingTimer);
  typingTimer = setTimeout(applyControl, TYPING_PAUSE_MS, target, "replaceState");
});

main.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.submit();
});

addEventListener("popstate", () => location.reload());

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => drawCharts(main));
document.getElementById("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : prefersDark.matches;
  style.colorScheme = isDark ? "light" : "dark";
  localStorage.setItem("theme", style.colorScheme);
  drawCharts(main);
});

enliven(main);
scheduleRefresh();
