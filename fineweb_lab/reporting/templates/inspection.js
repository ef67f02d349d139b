const data = JSON.parse(document.getElementById("data").textContent);
const EXAMPLES_SHOWN = 3;
const FATES_SHOWN = 12;
const FIRES = {
  "<": (value, threshold) => value < threshold,
  "<=": (value, threshold) => value <= threshold,
  ">": (value, threshold) => value > threshold,
  ">=": (value, threshold) => value >= threshold,
  "==": (value, threshold) => value === threshold,
  "!=": (value, threshold) => value !== threshold,
};
const UNPREDICTED = {
  looser: "A looser rule cannot be predicted: what it lets in was never trained on.",
  harsh: "Too little is left to predict the effect.",
  unranked: "A screen predicts only rules that rank documents.",
};

function prediction(found) {
  if (typeof found === "string") return UNPREDICTED[found];
  const [change, low, high] = found.map((value) => (value < 0 ? "" : "+") + value.toFixed(4));
  return `Predicted change in score: ${change} (${low} to ${high}).`;
}

const count = (value) => value.toLocaleString("en");
const percent = (part, whole) =>
  part && part < whole / 2000 ? "under 0.1%" : `${((100 * part) / (whole || 1)).toFixed(1)}%`;

// Return the index of the value that is nearest to the one wanted.
function nearest(values, wanted) {
  const gaps = values.map((value) => Math.abs(value - wanted));
  return gaps.indexOf(Math.min(...gaps));
}

// Return how far along the chart a threshold cuts, from 0 to 1. A bin of one whole number stays whole.
function placeOf({ edges, drop_if }, threshold) {
  const isWhole = edges[1] - edges[0] === 1 && Math.abs(edges[0] % 1) === 0.5;
  const between = { ">": Math.floor(threshold) + 0.5, "<": Math.ceil(threshold) - 0.5 };
  const cut = (isWhole ? between[{ "<=": ">", ">=": "<" }[drop_if] ?? drop_if] : null) ?? threshold;
  const bin = edges.findLastIndex((edge) => edge <= cut);
  if (bin < 0 || bin === edges.length - 1) return Number(bin >= 0);
  return (bin + (cut - edges[bin]) / (edges[bin + 1] - edges[bin])) / (edges.length - 1);
}

// Return the stop whose counts are exact for a threshold, or -1.
function stopFor({ stops, removed, drop_if }, threshold) {
  const next = stops.findIndex((stop) => stop >= threshold);
  const isFlat = next > 0 && "<>".includes(drop_if[0]) && removed[0][next] === removed[0][next - 1];
  return stops[next] === threshold || isFlat ? next : -1;
}

function fateOf(example, isDropped) {
  if (isDropped) return example.later ? `${example.later} would drop it too` : "";
  if (example.later) return `then dropped by ${example.later}`;
  return example.untried.length ? `kept, unless ${example.untried.join(" or ")} drops it` : "kept in the end";
}

function showExamples(place, examples, isDropped) {
  const shown = examples.slice(0, EXAMPLES_SHOWN).map((example) => {
    const value = element("b", "", String(Number(example.value.toPrecision(4))));
    const fate = element("span", example.later ? "fate gone" : "fate", fateOf(example, isDropped));
    const label = element("p", "aside", value, " ", fate, " ", example.url);
    const excerpt = element("div", "excerpt", label, element("p", "", data.texts[example.text]));
    return shorten(excerpt, example.marks, example.is_whole);
  });
  place.replaceChildren(...(shown.length ? shown : [element("p", "aside", "None in the sample.")]));
}

// Draw everything that depends on the threshold, the controls included.
function update(section, rule, threshold, notice = "") {
  const find = (selector) => section.querySelector(selector);
  const stop = stopFor(rule, threshold);
  const place = placeOf(rule, threshold);
  const [from, to] = { "<": [0, place], ">": [place, 1] }[rule.drop_if[0]] ?? [place, place];
  find(".plot").style.setProperty("--from", from);
  find(".plot").style.setProperty("--to", to);
  find("[type=range]").value = place;
  find("[type=range]").ariaValueText = threshold;
  find("[type=number]").value = threshold;
  find(".notice").value = notice;
  find(".reset").disabled = threshold === rule.threshold;
  ["documents", "tokens"].forEach((name, row) => {
    const removed = rule.removed[row][stop];
    find(`.${name}`).value = count(removed);
    find(`.${name}-reaching`).value = percent(removed, rule.incoming[row]);
    find(`.${name}-read`).value = percent(removed, data.read[row]);
  });
  if (rule.predicted) find(".predicted").value = prediction(rule.predicted[stop]);
  for (const slot of section.querySelectorAll("pre .threshold")) slot.textContent = threshold;
  const distance = (example) => Math.abs(example.value - threshold);
  const sorted = [...rule.examples].sort((a, b) => distance(a) - distance(b));
  const fires = (example) => FIRES[rule.drop_if](example.value, threshold);
  showExamples(find(".dropped > div"), sorted.filter(fires), true);
  showExamples(find(".kept > div"), sorted.filter((one) => !fires(one)), false);
}

function connect(section, rule) {
  const slider = section.querySelector("[type=range]");
  const box = section.querySelector("[type=number]");
  const places = rule.notches.map((notch) => placeOf(rule, notch));
  const key = `threshold of ${rule.name}`;
  const current = () => choices[key] ?? rule.threshold;
  const set = (threshold, notice) => {
    if (threshold !== current()) remember(key, threshold);
    update(section, rule, threshold, notice);
  };

  // The nearest notch in a direction, some notches on.
  const stepped = (steps) => {
    const beyond = rule.notches.filter((notch) => Math.sign(notch - current()) === Math.sign(steps));
    if (steps < 0) beyond.reverse();
    return beyond.slice(0, Math.abs(steps)).at(-1) ?? current();
  };
  const onKeys = (control, keys) =>
    control.addEventListener("keydown", (event) => {
      if (!(event.key in keys) || event.altKey || event.metaKey) return;
      event.preventDefault();
      set(stepped(keys[event.key]));
    });
  const upDown = { ArrowUp: 1, ArrowDown: -1, PageUp: 5, PageDown: -5 };
  onKeys(box, upDown);
  onKeys(slider, { ...upDown, ArrowRight: 1, ArrowLeft: -1, End: Infinity, Home: -Infinity });

  slider.addEventListener("input", () => set(rule.notches[nearest(places, slider.valueAsNumber)]));
  section.querySelector(".axes").addEventListener("click", ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    set(rule.notches[nearest(places, (clientX - left) / width)]);
  });
  box.addEventListener("change", () => {
    const typed = box.valueAsNumber;
    if (Number.isNaN(typed)) return set(current(), `That is no number, so it stays ${current()}.`);
    if (stopFor(rule, typed) >= 0) return set(typed);
    const counted = rule.stops[nearest(rule.stops, typed)];
    set(counted, `${typed} was not counted, so this is for ${counted}, the nearest that was.`);
  });
  section.querySelector(".reset").addEventListener("click", () => {
    set(rule.threshold);
    box.focus();
  });
  set(current());
}

const sections = [...document.querySelectorAll("section.rule")];
const tabs = [...document.querySelectorAll(".rules nav button")];

function choose(chosen) {
  sections.forEach((section, place) => {
    section.hidden = place !== chosen;
    tabs[place].setAttribute("aria-current", place === chosen);
    tabs[place].tabIndex = place === chosen ? 0 : -1;
  });
  remember("rule", chosen);
}

data.rules.forEach((rule, place) => {
  if (rule.levels.length > 1) connect(sections[place], rule);
  tabs[place].addEventListener("click", () => choose(place));
  tabs[place].addEventListener("keydown", (event) => {
    const next = { ArrowDown: place + 1, ArrowUp: place - 1, Home: 0, End: tabs.length - 1 }[event.key];
    if (!tabs[next]) return;
    event.preventDefault();
    choose(next);
    tabs[next].focus();
  });
});

if (sections.length) {
  const taken = data.rules.map((rule) => rule.removed[1][rule.stops.indexOf(rule.threshold)]);
  const first = choices.rule ?? taken.indexOf(Math.max(...taken));
  choose(first);
  tabs[first].parentElement.scrollTop = tabs[first].offsetTop - 80;
}

function bare(url) {
  let text = url.trim().toLowerCase();
  try {
    text = decodeURIComponent(text);
  } catch {} // A lone % is no escape.
  return text.replace(/^[a-z]+:\/\//, "").replace(/\/$/, "");
}

// A URL on this page has "…" in place of whatever may be a credential.
function matches(url, wanted) {
  if (url.toLowerCase().includes(wanted)) return true;
  const parts = url.includes("…") ? bare(url).split("…") : [];
  return parts.length > 0 && wanted.startsWith(parts[0]) && parts.every((p) => wanted.includes(p));
}

function lookUp(typed) {
  const wanted = bare(typed);
  const found = wanted ? data.outcomes.filter(([url]) => matches(url, wanted)) : [];
  found.sort(([a], [b]) => a.length - b.length);
  const lines = found.slice(0, FATES_SHOWN).map(([url, reason]) => {
    const verdict = reason === "kept" ? ["fate", "kept"] : ["fate gone", `dropped by ${reason}`];
    return element("li", "", element("span", ...verdict), " ", url);
  });
  const notes = [
    found.length > FATES_SHOWN && `${count(found.length - FATES_SHOWN)} more match.`,
    !found.length && "No URL on this page has that.",
    !data.hasEveryOutcome && `This page holds the first ${count(data.outcomes.length)} URLs.`,
    "For the value that decided, run the same command with inspect.url=",
  ];
  if (wanted) lines.push(element("li", "", notes.filter(Boolean).join(" ")));
  document.getElementById("outcomes").replaceChildren(...lines);
  remember("url", typed);
}

const urlBox = document.getElementById("url");
urlBox.addEventListener("input", () => lookUp(urlBox.value));
lookUp((urlBox.value = choices.url ?? ""));
